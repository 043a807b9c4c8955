import gc

gc.set_threshold(50_000)  # as the command does: with the SDKs loaded, the default spends seconds finding nothing
