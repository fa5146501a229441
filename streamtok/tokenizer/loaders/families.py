"""The rules that a model keeps in its tokenizer class of `transformers`, and not in its files.

A family is such a class, with those that only give it another name.
"""

from __future__ import annotations

import reprlib
from collections.abc import Mapping
from typing import TYPE_CHECKING, Literal, NamedTuple

from ...errors import TokenizerError

if TYPE_CHECKING:
    from .config import Config

FileKind = Literal["tokenizer.json", "tekken", "sentencepiece", "tiktoken", "merges", "vocab.txt"]


class Family(NamedTuple):
    """The files, special tokens and template of one tokenizer class of `transformers`."""

    name: str
    # What it reads without a tokenizer.json. With no kinds, such a folder is refused.
    kinds: tuple[FileKind, ...] = ()
    # Its special tokens by role, which hold unless the config names others.
    tokens: Mapping[str, str] = {}
    # What it puts around a text and a pair, by role. Without this, the config says.
    template: tuple[str, str] | None = None
    # For vocab.json: the regex that splits text, if not GPT-2's, and whether NFC comes first.
    pattern: str | None = None
    nfc: bool = False


def _qwen(name: str, letters: str) -> Family:
    """Return the `Family` of a Qwen tokenizer: vocab.json with merges, NFC and Qwen's regex.

    `letters` is the inside of the regex class for the characters that words are made of.
    """
    pattern = (
        rf"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{{L}}\p{{N}}]?[{letters}]+|\p{{N}}"
        rf"| ?[^\s{letters}\p{{N}}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
    )
    tokens = dict.fromkeys(("eos", "unk", "pad"), "<|endoftext|>")
    return Family(name, ("merges",), tokens, pattern=pattern, nfc=True)


_GPT2_TOKENS = dict.fromkeys(("bos", "eos", "unk"), "<|endoftext|>")
_BERT_TOKENS = {role: f"[{role.upper()}]" for role in ("unk", "sep", "pad", "cls", "mask")}
_LLAMA_TOKENS = {"bos": "<s>", "eos": "</s>", "unk": "<unk>"}
_FAIRSEQ_TOKENS = _LLAMA_TOKENS | {"sep": "</s>", "pad": "<pad>", "cls": "<s>", "mask": "<mask>"}
_BERT_TEMPLATE = ("cls $A sep", "cls $A sep $B:1 sep:1")
_ROBERTA_TEMPLATE = ("cls $A sep", "cls $A sep sep $B sep")

# The folder names no class, so the kind of its files decides.
UNNAMED = Family("", ("tekken", "sentencepiece", "tiktoken", "merges", "vocab.txt"))
_UNKNOWN = Family("unknown")
# The class that runs its files as they are, whatever the config says of their stages.
PLAIN = Family("TokenizersBackend", ("tekken", "sentencepiece", "tiktoken"))
GPT2 = Family("GPT-2", ("merges",), _GPT2_TOKENS)
GPT_NEOX = Family("GPT-NeoX", ("merges",), _GPT2_TOKENS | {"pad": "<|padding|>"}, nfc=True)
QWEN2 = _qwen("Qwen2", r"\p{L}")
QWEN3_5 = _qwen("Qwen3.5", r"\p{L}\p{M}")
ROBERTA = Family("RoBERTa", ("merges",), _FAIRSEQ_TOKENS, _ROBERTA_TEMPLATE)
BERT = Family("BERT", ("vocab.txt",), _BERT_TOKENS, _BERT_TEMPLATE)
# It lowercases whatever its config says, and saves a config that says it does not.
DPR = BERT._replace(name="DPR")
LLAMA = Family("Llama", ("tekken", "sentencepiece", "tiktoken"), _LLAMA_TOKENS)
GEMMA = Family(
    "Gemma",
    ("sentencepiece",),
    {role: f"<{role}>" for role in ("bos", "eos", "unk", "pad", "mask")},
)
T5 = Family(
    "T5",
    ("sentencepiece",),
    {"eos": "</s>", "unk": "<unk>", "pad": "<pad>"},
    ("$A eos", "$A eos $B eos"),
)
XLM_ROBERTA = Family(
    "XLM-R", ("sentencepiece",), _FAIRSEQ_TOKENS, ("bos $A eos", "bos $A eos eos $B eos")
)
DEBERTA_V2 = Family(
    "DeBERTa-v2",
    ("sentencepiece",),
    _BERT_TOKENS | {"bos": "[CLS]", "eos": "[SEP]"},
    _BERT_TEMPLATE,
)
# These put the token of the config's "src_lang" into their template.
MBART = Family("mBART", (), {"eos": "</s>", "lang": "en_XX"}, ("$A eos lang", "$A $B eos lang"))
MBART50 = MBART._replace(name="mBART-50", template=("lang $A eos", "lang $A $B eos"))
NLLB = MBART50._replace(name="NLLB", tokens={"eos": "</s>", "lang": "eng_Latn"})
SEAMLESS = MBART50._replace(name="SeamlessM4T", tokens={"eos": "</s>", "lang": "eng"})

# Classes and model types, spelled as `Config.family` spells them.
_NAMES = (
    (PLAIN, "pretrained tokenizersbackend mistralcommonbackend bloom"),
    (GPT2, "gpt2 gptneo gptj codegen opt phi"),
    (GPT_NEOX, "gptneox mamba mamba2 falconmamba mpt olmo olmoe rwkv"),
    (QWEN2, "qwen2 qwen2moe qwen2vl qwen25vl qwen3 qwen3moe qwen3next qwen3vl qwen3vlmoe"),
    (QWEN3_5, "qwen35 qwen35text qwen35moe qwen35moetext"),
    (ROBERTA, "roberta bart longformer led mvp"),
    (BERT, "bert distilbert electra mobilebert squeezebert convbert layoutlm ernie megatronbert"),
    (BERT, "lxmert nomicbert"),
    (DPR, "dpr dprquestionencoder dprcontextencoder"),
    (LLAMA, "llama"),
    (GEMMA, "gemma gemma2 gemma3 gemma3text recurrentgemma"),
    (T5, "t5 mt5 switchtransformers"),
    (XLM_ROBERTA, "xlmroberta xmod"),
    (DEBERTA_V2, "debertav2"),
    (MBART, "mbart"),
    (MBART50, "mbart50"),
    (NLLB, "nllb nllbmoe"),
    (SEAMLESS, "seamlessm4t seamlessm4tv2"),
)
_BY_NAME = {name: family for family, names in _NAMES for name in names.split()}

_MISTRAL_TYPES = """
mistral mistral3 mistrallarge4 mixtral ministral ministral3 pixtral voxtral voxtralrealtime
"""
_PLAIN_TYPES = """
arctic aria beam bigbirdpegasus canary chatlm cohereasr ernie45 ernie45moe evollamodel flexolmo fuyu
glm glm4 glm4moe glm4moelite glm4v glm4vmoe glmasr glmimage gotocr2 gptbigcode gradiumphonontts
granite granitemoe granitemoehybrid granitemoeshared h2ovlchat hyperclovax hyperclovaxvlm internlm2
internlm3 iquestcoder jamba kimik25 kimilinear kosmos2 llava llavanext mimov2flash minicpm3
minicpmocr minicpmv minicpmv46 minicpmv47 minimaxm2 modernbert modernbertdecoder molmo molmo2
nemospeechlm nemotron nvfp4 nystromformer olmo2 olmo3 olmohybrid omniasr opencua openvla paddleocrvl
pegasusx persimmon phi3 phi3v phimoe pix2struct pockettts smolvlm stablelm step3vl umt5 vipllava
xlmrobertaxl
"""
# Model types whose configs often name a wrong class. `AutoTokenizer` then goes by the type.
_OVERRULING = (
    (PLAIN, _MISTRAL_TYPES + _PLAIN_TYPES),
    (GPT2, "hyperclovaxvisionv2"),
    (QWEN2, "qwen2"),
    (QWEN3_5, "qwen35 qwen35moe qwen35moetext qwen4exp"),
    (_UNKNOWN, "siglip2"),
)
_BY_TYPE = {name: family for family, names in _OVERRULING for name in names.split()}


def family_of(config: Config) -> Family:
    """Return the family of the class that `AutoTokenizer` would choose.

    It is `UNNAMED` if the files name no class or model type, and `_UNKNOWN` for one not listed.
    """
    if config.family is None:
        return UNNAMED
    return _BY_TYPE.get(config.model_type or "") or _BY_NAME.get(config.family, _UNKNOWN)


def is_mistral(config: Config) -> bool:
    """Whether the type in config.json is that of one of Mistral's models."""
    return config.model_type in _MISTRAL_TYPES.split()


def unknown_rules(folder: str, config: Config, file: str) -> TokenizerError:
    """Return the error for a folder without tokenizer.json whose class has unknown rules."""
    stated = reprlib.repr(config.stated_class) if config.stated_class else "of no stated class"
    whose = "with code of its own" if config.has_own_code else stated
    return TokenizerError(
        f"{folder}: it has no tokenizer.json, and streamtok does not have the rules by which "
        f"transformers reads {file} for this model ({whose}). Pass the model's transformers "
        "object, or the tokenizer.json that its save_pretrained writes. To read the vocabulary "
        "file without the model's rules, name that file"
    )
