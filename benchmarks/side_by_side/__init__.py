"""Our speed beside that of OpenNMT-tf, PyTorch and CTranslate2."""
