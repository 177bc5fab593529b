"""One plan for all the calls in which a cache grows, as it does while a model generates text.

`family` notices that calls differ only in one length. `tracer` runs the model at the least and the greatest
of a span of lengths, and hands it each size that varies as a `Length`, so that no choice it makes on one goes
unseen. `padding` turns the run at the greatest into one that is right for all of them. `rooms` holds the
caches, with space to grow.
"""
