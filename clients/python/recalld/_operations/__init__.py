"""Each RPC, described once as a request and a decoder. `_clients` makes methods of them."""
