"""Prints a made-up chat archive as CSV: 40,000 short conversations over a week, in time order."""

import csv
import random
import sys
from datetime import UTC, datetime, timedelta

WORDS = ["the", "build", "test", "deploy", "failed", "passed", "again", "logs", "please", "thanks"]
START = datetime(2026, 4, 1, tzinfo=UTC)


def main() -> None:
    chance = random.Random(1)
    rows = []
    for conversation in range(40_000):
        time = START + timedelta(days=chance.uniform(0, 6.9))
        for turn in range(chance.randint(2, 12)):
            time += timedelta(seconds=chance.randint(1, 300))
            text = " ".join(chance.choices(WORDS, k=chance.randint(3, 14)))
            author = "agent" if turn % 2 else "customer"
            rows.append((time.isoformat(timespec="seconds"), f"c-{conversation:05}", author, text))
    writer = csv.writer(sys.stdout)
    writer.writerow(["sent_at", "conversation", "author", "text"])
    writer.writerows(sorted(rows))


if __name__ == "__main__":
    main()
