"""A fast back end for a CPU: the same maths, with each gradient written out.

With small networks torch spends nine tenths of an update on bookkeeping. Here the matrices go
straight to BLAS and the rest to numba, on the very memory of the torch modules. So saving,
loading and exporting know nothing of it, and the tests hold it to torch's gradients.

Arrays are `[feature, sample]`, so that every inner loop is long enough to vectorise.
"""
