"""The gRPC API. `server` opens the port, `auth` authorizes calls, and each other module registers its servicers."""
