"""A fast CPU back end: the same maths as the torch code, with hand-written gradients.

With small networks, nine tenths of a torch update is overhead. Here matrix products go straight
to BLAS and the rest to numba. Both work in place on the torch modules' parameters, so saving,
loading and exporting are unaffected. Tests check the gradients against torch's.

Arrays are `[feature, sample]`, so that every inner loop is long enough to vectorise. `d_x` is the
gradient of the loss with respect to `x`.
"""
