"""The paper's layers.

Activations are `[tokens, d_model]`, without padding; only attention sees sentences, through a
`Layout`. They stay in float32. A mixed dtype policy lowers the precision of the large matrix
products alone, and only in training.
"""
