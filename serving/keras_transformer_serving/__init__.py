"""An embedded server that speaks TF Serving's protocol, and a client for either server."""
