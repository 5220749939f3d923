import model
from helpers import codes

import verdet


def test_subject_findings(rng):
    assert "few-subjects" in codes(verdet.evaluate(model.table(rng, 15, mu=2)), "note")
    assert "no-subject-ids" in codes(verdet.evaluate(model.independent(rng, 50, 50)), "note")
    table = model.table(rng, 100, "sparse", "weak", mu=6)
    goats = table["probe_subject"].is_in(["s1", "s2", "s3"]) & (table["label"] == 1)
    [finding] = (
        f
        for f in verdet.evaluate(table.with_columns(table["score"] - 7 * goats.cast(int))).findings
        if f.severity == "warning"
    )
    assert (finding.code, sorted(finding.details["subjects"])) == ("dominant-subjects", ["s1", "s2", "s3"])
