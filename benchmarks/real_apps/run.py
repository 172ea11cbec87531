"""Detection on real open-source apps, each run unmodified and then with one-line faults planted in it.

python benchmarks/real_apps/run.py record FOLDER --repositories COPIES [--only NAME]
python benchmarks/real_apps/run.py score FOLDER [--only NAME] [--each]

COPIES holds a git copy of each repository in apps.toml, as OWNER/NAME. NAME is an app, or a half: dev or held.
`record` keeps every store in FOLDER, so `score` can be repeated without running an app.
"""

import argparse
from pathlib import Path

from faults import KINDS, OTHER_KINDS
from recording import APPS, Bench


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("action", choices=("plant", "record", "score"), help="`plant` only chooses the faults")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--repositories", type=Path, metavar="COPIES")
    parser.add_argument("--environments", type=Path, help="where the apps' packages go (default: in FOLDER)")
    parser.add_argument("--only", action="append", choices=["dev", "held", *(app.name for app in APPS)], metavar="NAME")
    parser.add_argument("--each", action="store_true", help="print a line for each fault and each loss")
    parser.add_argument("--seed", type=int, default=0, help="another one chooses other faults, for a new FOLDER")
    parser.add_argument("--kinds", nargs="+", choices=KINDS + OTHER_KINDS, default=KINDS, help="for a new FOLDER")
    options = parser.parse_args()
    folder = options.folder.absolute()
    apps = [app for app in APPS if not options.only or {app.name, app.half} & {*options.only}]
    if options.action == "score":
        from scoring import score

        return score(folder, apps, options.each)
    if not options.repositories:
        parser.error(f"{options.action} needs --repositories")
    environments = (options.environments or folder / "environments").absolute()
    bench = Bench(options.repositories.absolute(), environments, folder, options.seed, tuple(options.kinds))
    for app in apps:
        if options.action == "record":
            bench.record(app)
        print(f"{app.name}: {len(bench.plant(app))} faults", flush=True)
    return None


if __name__ == "__main__":
    main()
