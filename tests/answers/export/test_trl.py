"""The documented code takes a real training step on each dataset, with a tiny model that is made here."""

import json
import math
from pathlib import Path

import pytest

from sessionmem import Archive
from tests.support.consumers import documented, need
from tests.support.examples import on
from tests.support.reflecting import ingest, struggle

SPECIAL = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]


def make_model(folder):
    """Qwen's architecture and its template, which TRL ships. Each byte is a token."""
    import transformers
    import trl
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers

    alphabet = [*sorted(pre_tokenizers.ByteLevel.alphabet()), *SPECIAL]
    plain = Tokenizer(models.BPE({token: number for number, token in enumerate(alphabet)}, []))
    plain.pre_tokenizer, plain.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    plain.add_special_tokens(SPECIAL)
    template = (Path(trl.__file__).parent / "chat_templates" / "qwen3_instruct_2507.jinja").read_text(encoding="utf-8")
    transformers.PreTrainedTokenizerFast(
        tokenizer_object=plain, pad_token=SPECIAL[0], eos_token=SPECIAL[2], chat_template=template
    ).save_pretrained(folder)
    sizes = {
        "hidden_size": 8,
        "intermediate_size": 8,
        "head_dim": 8,
        "num_attention_heads": 1,
        "num_key_value_heads": 1,
    }
    config = transformers.Qwen3Config(vocab_size=len(alphabet), num_hidden_layers=1, **sizes)
    transformers.set_seed(0)
    transformers.Qwen3ForCausalLM(config).save_pretrained(folder)


@pytest.fixture
def trained(tmp_path, monkeypatch):
    """The names that the page's code leaves, after one step of each trainer."""
    need("trl")
    monkeypatch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")
    monkeypatch.setattr("datasets.config.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path / "cache")
    monkeypatch.chdir(tmp_path)
    session = on(1).user("Round the tax totals.").patch("tax.py", "MISTAKE", "absent", ok=False)
    session.tool("lookup", {"query": "cents", "limit": 3}, "FOUND").patch(
        "tax.py", 'round(total, "é")', "total = total"
    )
    session.command("pytest", "1 passed in 1s").assistant("Rounded.")
    chat = on(3).user("What does the tax module round to?").assistant("To whole cents.")
    with Archive(tmp_path / "archive") as archive:
        ingest(archive, session, struggle(on(2)), chat)
        for format in ("sft", "preference"):
            archive.export(format, f"data/{format}", state="any", validation=0)
    make_model("tiny")
    settings, program = documented("python")
    names = {}
    exec(settings, names)
    names["MODEL"] = "tiny"
    names["OPTIONS"] |= {"max_steps": 1, "logging_steps": 1, "use_cpu": True, "bf16": False, "learning_rate": 0.01}
    exec(program, names)
    return names


def read(path):
    return [json.loads(line) for line in Path(path).read_bytes().splitlines()]


def calls(messages):
    """Each call as the template writes it."""
    functions = (call["function"] for message in messages for call in message.get("tool_calls", ()))
    return [f'{{"name": "{function["name"]}", "arguments": {function["arguments"]}}}' for function in functions]


def test_one_step_on_each_format(trained):
    from safetensors.numpy import load_file

    sft, dpo, decode = trained["sft"], trained["dpo"], trained["tokenizer"].decode
    for trainer in (sft, dpo):
        assert trainer.state.global_step == 1 and 0 < trainer.state.log_history[0]["loss"] < math.inf
    start, tuned, preferring = (
        load_file(f"{f}/model.safetensors")["lm_head.weight"] for f in ("tiny", "out/sft", "out/dpo")
    )
    assert (start != tuned).any() and (tuned != preferring).any()

    examples = read("data/sft/train.jsonl")
    assert len(examples) == 2
    for example, row in zip(examples, sft.train_dataset, strict=True):
        batch = sft.data_collator([row])
        shown, learned = decode(batch["input_ids"][0]), decode(batch["labels"][batch["labels"] != -100])
        for message in example["messages"]:
            is_taught = message["role"] == "assistant" and message.get("weight") != 0
            for part in filter(None, [message.get("content"), *calls([message])]):
                assert part in shown and (part in learned) == is_taught
        assert all(json.dumps(tool) in shown for tool in example.get("tools", ()))
    assert any(message.get("weight") == 0 for message in examples[0]["messages"])

    [pair], [row] = read("data/preference/train.jsonl"), dpo.train_dataset
    batch = dpo.data_collator([row])
    for side, ids, mask in zip(
        ("preferred", "non_preferred"), batch["input_ids"], batch["completion_mask"], strict=True
    ):
        [call] = calls(pair[f"{side}_output"])
        assert call in decode(ids[mask == 1])
        assert all(before in decode(ids[mask == 0]) for before in calls(pair["input"]["messages"]))
