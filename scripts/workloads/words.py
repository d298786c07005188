"""For the packaged python3: counts, sorts and serialises made-up words."""

import json
import random
import re
from collections import Counter


def stem(word: str) -> str:
    return re.sub(r"[aeiou]+$", "", word)


pick = random.Random(1)
words = ["".join(pick.choices("aeioubdklmnrst", k=pick.randint(3, 8))) for _ in range(300_000)]
counts = json.loads(json.dumps(Counter(map(stem, words))))
print(sorted(counts.items(), key=lambda item: (-item[1], item[0]))[:3])
