"""From the tiles of an H&E slide to a request for immunohistochemistry.

`ihcreq.requester` trains and applies the model; `ihcreq.impact` needs no torch.
"""
