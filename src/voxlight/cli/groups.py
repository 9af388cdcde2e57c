"""The flags of the commands that work across subjects."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

import voxlight as vx
from voxlight.cli.options import ANALYSIS, TEST, Files, Names
from voxlight.data.errors import InputError


@Parameter(name="*", group=TEST)
@dataclass(frozen=True, kw_only=True)
class GroupTest:
    """The permutation test across subjects.

    Parameters
    ----------
    correction
        What the corrected p of a map tests: each voxel, its TFCE, or the mass or size of its cluster.
    cluster_p
        The uncorrected p that forms clusters; 0.01 unless given.
    n_permutations
        How many permutations or sign flips of subjects.
    seed
        The seed of all that is random.
    workers
        How many threads to run; all the cores available unless given.
    """

    correction: Literal["max", "tfce", "cluster", "size"] = "max"
    cluster_p: float | None = None
    n_permutations: int = 10_000
    seed: int = 0
    workers: int | None = None


@Parameter(name="*", group=ANALYSIS)
@dataclass(frozen=True, kw_only=True)
class GroupQuestion:
    """What to test. Without --by, --score, --versus or --regions, it is accuracy against chance.

    Parameters
    ----------
    method
        Against chance: flip signs (the default), combine each subject's own permutations, or infer prevalence.
    participants
        A table with a participant_id column.
    by
        Its column of groups, to compare.
    groups
        The two groups; the effect is the first less the second.
    score
        Its column to correlate with.
    versus
        A second result of each subject, for a paired test.
    regions
        Two regions, for a paired test.
    covariates
        Columns of --participants to adjust for.
    model
        For results of rsa, the model to test; or two, for a paired test.
    """

    method: Literal["signs", "permutations", "prevalence"] | None = None
    participants: Path | None = None
    by: str | None = None
    groups: Names = None
    score: str | None = None
    versus: Files = None
    regions: Names = None
    covariates: Names = None
    model: Names = None

    def run(self, results: tuple[Path, ...], test: GroupTest) -> Any:
        """Run the one test that the flags ask for."""
        given = {name: value for name, value in vars(self).items() if value is not None}
        subjects: Any = results
        if models := given.pop("model", None):
            if len(models) > 2 or (len(models) == 2 and self.versus):
                raise InputError("--model takes one model, or without --versus two to compare. Give fewer.")
            subjects = _of_model(results, models[0])
            if len(models) == 2 or self.versus:
                given["versus"] = _of_model(self.versus or results, models[-1])
        tests = [
            ("by", vx.compare_groups, {"participants", "groups", "covariates"}),
            ("score", vx.correlate, {"participants", "covariates"}),
            ("versus", vx.compare_paired, {"participants", "covariates"}),
            ("regions", vx.compare_paired, {"participants", "covariates"}),
        ]
        flag, function, others = next((each for each in tests if each[0] in given), ("method", vx.group, set()))
        if extra := sorted(set(given) - others - {flag}):
            asked = "a test against chance" if flag == "method" else f"--{flag}"
            raise InputError(f"--{extra[0]} does not go with {asked}. Ask for one test at a time.")
        if flag in ("by", "score"):
            given.setdefault("participants", None)
        return function(subjects, **given, **vars(test))


def _of_model(folders: tuple[Path, ...], model: str) -> dict[str, Any]:
    from voxlight.analyses.groups.cohort import by_subject

    def pick(result: Any, _: str) -> Any:
        if not isinstance(result, vx.RSAResult):
            raise InputError("--model applies to results of the command rsa. Remove it.")
        return result[model]

    return by_subject(folders, take=pick)


@Parameter(name="*", group=ANALYSIS)
@dataclass(frozen=True, kw_only=True)
class MarkerRecipe:
    """The options of the recipe.

    Parameters
    ----------
    radii_voxels
        Also make naive Bayes and univariate searchlights of these radii. The paper's are 2 3 4.
    select_above
        In a region of more features, select by ANOVA in each training fold.
    """

    radii_voxels: Annotated[tuple[float, ...], Parameter(consume_multiple=True)] = ()
    select_above: int = 200

    def keywords(self) -> dict[str, Any]:
        """Give the keywords for `markers`."""
        return dict(vars(self))


@Parameter(name="*", group=ANALYSIS)
@dataclass(frozen=True, kw_only=True)
class Scores:
    """What to relate the markers to.

    Parameters
    ----------
    participants
        A table with a participant_id column.
    scores
        Its columns of clinical scores. Searchlights are correlated with the first.
    nuisance
        Its columns such as motion, age, IQ and SNR, to correlate with and to partial out.
    by
        Its column of groups.
    among
        The group within which to correlate; everyone with the score unless given.
    anatomy
        An image to draw the regions on.
    """

    participants: Path
    scores: Names
    nuisance: Names = None
    by: str | None = None
    among: str | None = None
    anatomy: Path | None = None
