"""Add Finnish tokens to a tokenizer that knows only English, and keep every id that it has.

A model that was trained with the old ids still works: give its embedding one new row for each new
token, such as the mean of the rows of the old tokens that it replaces, and go on training.
"""

from pathlib import Path

import streamtok

CORPUS = Path(__file__).parents[1] / "fixtures" / "corpus"
FINNISH = [
    "Järven rannalla on pieni punainen talo, ja talon takana kasvaa koivuja.",
    "Aamulla järvellä on sumua, mutta illalla aurinko paistaa talon ikkunaan.",
    "Talvella järvi jäätyy, ja lapset hiihtävät rannalta saareen.",
    "Kesällä lapset uivat järvessä ja syövät mansikoita talon portailla.",
]


def main() -> None:
    # This stands for a published tokenizer: `extend` also takes a file, a folder or a Hub id.
    english = streamtok.train(CORPUS / "stories.parquet", vocab_size=450, quiet=True)
    old_size = english.get_vocab_size()

    adapted = streamtok.train([{"text": FINNISH}], vocab_size=old_size + 40, extend=english)

    sentence = "Lapset hiihtävät aamulla järven rannalla."
    print("tokens before:", len(english.encode(sentence).ids))
    print("tokens after: ", len(adapted.encode(sentence).ids))
    for id in range(old_size, old_size + 5):
        parts = [token.id for token in english.model.tokenize(adapted.id_to_token(id))]
        print(f"new id {id} is {adapted.decode([id])!r}, which was ids {parts}")


if __name__ == "__main__":
    main()
