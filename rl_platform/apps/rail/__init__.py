"""What rail planners do with a router: dispatch, what-ifs and pages."""
