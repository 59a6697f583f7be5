"""Files from the Hugging Face hub, or from its cache."""

from pathlib import Path

from pathfeat.errors import PathfeatError

ANSWER_S = 30


def fetch(hub_id: str, files: tuple[str, ...], name: str) -> Path:
    """The first of `files` that the repository has. `name` is the encoder's, for messages."""
    import huggingface_hub
    from huggingface_hub.errors import EntryNotFoundError, GatedRepoError

    # Asking the cache first keeps a run with cached weights off the network altogether.
    for file in files:
        if isinstance(cached := huggingface_hub.try_to_load_from_cache(hub_id, file), str):
            return Path(cached)
    remedy = f"Give a local copy of its weights with `weights={name}=FILE`."
    try:
        # The hub's client can wait without end on a server that accepts a connection and says nothing.
        huggingface_hub.get_session().head(huggingface_hub.constants.ENDPOINT, timeout=ANSWER_S)
        for file in files[:-1]:
            try:
                return Path(huggingface_hub.hf_hub_download(hub_id, file))
            except EntryNotFoundError:
                continue
        return Path(huggingface_hub.hf_hub_download(hub_id, files[-1]))
    except GatedRepoError as error:
        raise PathfeatError(
            f"{name} could not be downloaded: it is gated. Ask for access at "
            f"huggingface.co/{hub_id}, then set HF_TOKEN to a token of that account. {remedy}"
        ) from error
    except Exception as error:  # The HTTP client's errors share no base class with the hub's.
        raise PathfeatError(
            f"{name} could not be downloaded from huggingface.co/{hub_id} ({type(error).__name__}). "
            "Check its name, the connection, HF_HUB_OFFLINE and, for a gated model, HF_TOKEN. "
            f"Without a connection, fetch {files[0]} elsewhere. {remedy}"
        ) from error
