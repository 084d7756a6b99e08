"""Which ops `tensorflow/serving` can run when started with no flags.

It links TensorFlow's own kernels and all of tensorflow-text's `ops_lib`. It has no Python, and
XLA is off.
"""

import tensorflow as tf

# Those that we use, of the ops that `ops_lib` has held since tensorflow-text 2.12.
TEXT_OPS = {
    "SentencepieceOp",
    "SentencepieceTokenizeOp",
    "SentencepieceDetokenizeOp",
    "NormalizeUTF8",
}
CORE_OPS = {name for name in dir(tf.raw_ops) if not name.startswith(("_", "Xla", "TPU"))}
PYTHON_OPS = {"PyFunc", "PyFuncStateless", "EagerPyFunc"}


def ops_missing_from_stock_server(graph):
    functions = graph.library.function
    nodes = [*graph.node, *(node for function in functions for node in function.node_def)]
    known = (CORE_OPS - PYTHON_OPS) | TEXT_OPS | {function.signature.name for function in functions}
    missing = {node.op for node in nodes} - known
    flag = "_XlaMustCompile"
    return missing | {
        flag for part in [*nodes, *functions] if flag in part.attr and part.attr[flag].b
    }
