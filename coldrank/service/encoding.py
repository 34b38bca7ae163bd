"""Compact JSON in UTF-8, for the service and the command line. NaN becomes null."""

import msgspec

to_json = msgspec.json.Encoder(enc_hook=lambda from_numpy: from_numpy.tolist()).encode
