import json
import sys


def main(path: str) -> None:
    totals: dict[str, int] = {}
    with open(path, encoding="utf-8") as lines:
        for line in lines:
            event = json.loads(line)
            totals[event["user"]] = totals.get(event["user"], 0) + event["cents"]
    sys.stdout.writelines(f"{user}\t{totals[user]}\n" for user in sorted(totals))


main(sys.argv[1])
