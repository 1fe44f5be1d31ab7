"""A planner's questions: what to dispatch, what will happen, and what if."""
