"""Stream a reply from a language model of transformers. Needs `specnn[examples]`, and no torch."""

import argparse
import contextlib

import specnn

specnn.as_torch()

from transformers import AutoModelForCausalLM, AutoTokenizer, TextStreamer  # noqa: E402


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a folder, or a name such as HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("messages", nargs="*", help="the turns of a chat; by default they are asked for")
    parser.add_argument("--weights", choices=["int8", "bfloat16", "float16", "float32"], default="int8")
    parser.add_argument("--tokens", type=int, default=256, help="the most in one reply")
    arguments = parser.parse_args()

    tokenizer = AutoTokenizer.from_pretrained(arguments.model)
    weights = None if arguments.weights == "float32" else arguments.weights
    model = specnn.freeze(
        AutoModelForCausalLM.from_pretrained(arguments.model, dtype="float32"), weights=weights
    )
    streamer = TextStreamer(tokenizer, skip_prompt=True, skip_special_tokens=True)
    chat: list[dict[str, str]] = []
    # An empty line ends the chat.
    for message in arguments.messages or iter(lambda: input("> "), ""):
        chat.append({"role": "user", "content": message})
        if tokenizer.chat_template:
            prompt = tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_tensors="pt")
        else:  # A model that was not taught to chat continues the text.
            prompt = tokenizer(message, return_tensors="pt")
        [tokens] = model.generate(**prompt, max_new_tokens=arguments.tokens, streamer=streamer)
        reply = tokenizer.decode(tokens[prompt["input_ids"].shape[1] :], skip_special_tokens=True)
        chat.append({"role": "assistant", "content": reply})


if __name__ == "__main__":
    with contextlib.suppress(EOFError, KeyboardInterrupt):
        main()
