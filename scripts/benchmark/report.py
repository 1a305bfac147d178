"""Draws the charts and fills the tables of docs/, from the measurements in docs/data."""

import re

import report_models as models
import report_reductions as reductions
from figures import DOCS

TABLE = re.compile(r"(<!-- table: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


def main() -> None:
    tables = {
        "models": models.whole_models("h100-models"),
        "other_models": models.whole_models("h100-other-models"),
        "first_results": models.first_results(),
        "layers": models.layers("layers"),
        "spatial": models.layers("spatial"),
        "random_products": models.random_products(),
        "decoding": models.decoding(),
        "summary": reductions.summary(),
        "workloads": reductions.workloads(),
        "fused": reductions.fused(),
        "selections": reductions.selections(),
        "lengths": reductions.lengths(),
        "cpu": reductions.cpu(),
        "cpu_models": models.on_the_cpu(),
    }
    page = DOCS / "performance.md"
    page.write_text(TABLE.sub(lambda found: f"{found[1]}{tables[found[2]]}\n{found[3]}", page.read_text()))
    (DOCS / "performance.svg").write_text(reductions.chart())
    (DOCS / "models.svg").write_text(models.chart())


if __name__ == "__main__":
    main()
