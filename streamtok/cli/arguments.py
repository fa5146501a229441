"""The arguments that several commands have, as decorators."""

import click

inputs = click.argument("inputs", nargs=-1, required=True, metavar="INPUT...")
folder = click.argument("folder")
tokenizer = click.option(
    "--tokenizer", required=True, metavar="T", help="A tokenizer's file or folder, or a Hub id."
)
output_folder = click.option(
    "--output", required=True, metavar="DIR", help="The folder or URL for the shards."
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print the figures as JSON.")
quiet = click.option("--quiet", "-q", is_flag=True, help="Show no progress.")
