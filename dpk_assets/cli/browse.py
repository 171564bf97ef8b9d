"""`dpk list` and `dpk show`."""

from textwrap import indent

import click


@click.command("list")
def list_() -> None:
    """List the built-in recipes and the transforms."""
    from dpk_assets.recipe.loading import built_in_recipes
    from dpk_assets.recipe.options import parse_yaml
    from dpk_assets.reference import describe_all

    recipes = [
        (n, parse_yaml(path.read_bytes()).get("description", "")) for n, path in built_in_recipes().items()
    ]
    sections: dict[str, list[tuple[str, str]]] = {"Recipes": recipes}
    for transform in describe_all():
        sections.setdefault(f"{transform.kind}s", []).append((transform.name, transform.summary))
    formatter = click.HelpFormatter(max_width=120)
    for heading, rows in sections.items():
        with formatter.section(heading):
            formatter.write_dl(rows, col_max=34)
    click.echo(formatter.getvalue(), nl=False)


@click.command()
@click.argument("name")
def show(name: str) -> None:
    """Print a built-in recipe's YAML, or a transform's options and columns."""
    from dpk_assets.recipe.loading import built_in_recipes, load_recipe
    from dpk_assets.recipe.options import parse_yaml
    from transforms import registry

    if name in built_in_recipes():
        click.echo(text := built_in_recipes()[name].read_text("utf-8"), nl=False)
        if base := parse_yaml(text).get("extends"):
            click.echo(f"# With those of `dpk show {base}`, its steps are:")
            click.echo("".join(f"#   {step.name}\n" for step in load_recipe(name).steps), nl=False)
        if name in registry.names():
            click.echo(indent(f"\nThe step {_described(name)}", "# ", lambda _: True), nl=False)
    else:
        click.echo(_described(name), nl=False)


def _described(name: str) -> str:
    from dpk_assets.reference import describe

    transform = describe(name)
    formatter = click.HelpFormatter(max_width=120)
    formatter.write_text(f"{transform.name} ({transform.kind.lower()})\n\n{transform.description}")
    with formatter.section("Options"):
        formatter.write_dl(
            [(f"{option.name}: {option.default}", option.help) for option in transform.options], col_max=40
        )
    if transform.adds:
        with formatter.section("Adds the columns"):
            formatter.write_dl(list(transform.adds.items()))
    return formatter.getvalue()
