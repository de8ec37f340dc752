"""The task that every client performs: read pages until the model has had enough."""

PROMPT = "Read the handbook page by page."
SYSTEM = "You are a careful reader."


def read_page(page: int) -> str:
    """Read one page of the handbook."""
    return "\n".join(f"Page {page}, rule {rule}: keep each ledger in date order." for rule in range(30))
