"""A saved model behind HTTP. `server.serve` runs it; `app.create_app` gives the ASGI app."""
