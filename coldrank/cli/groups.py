from coldrank.cli.command import command


@command("coldrank groups")
def groups() -> None:
    pass
