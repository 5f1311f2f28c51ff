def about_model(version: str) -> list[str]:
    return []
