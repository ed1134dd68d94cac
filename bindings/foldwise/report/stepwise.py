"""The stepwise study's part of the report."""

import pandas as pd

from foldwise.report import stepwise_figures as draw
from foldwise.report.components import score_plot
from foldwise.report.section import Chart, Listing, Section
from foldwise.studies.analysis import Results
from foldwise.studies.stepwise import wording
from foldwise.studies.stepwise.risk_map import REGIONS
from foldwise.tables.wording import count
from foldwise_engine.procedures.model_order import COALESCED_SETS, INTERCHANGEABLE

_LISTED_ROWS = 10


def sections(results: Results) -> list[Section]:
    parts = _formula, _order, _svm, _comparison, _exploration
    published = [_published] * bool(results.summary["stepwise"]["as_published"])
    return [part(results) for part in (*parts, *published)]


def _list_terms(terms: pd.DataFrame, caption: str) -> Listing:
    """Coefficients in the table's units can be tiny, so they are given to significant figures."""
    shown = {
        "Term": terms["term"],
        "Coefficient": terms["coefficient"].map("{:.4g}".format),
        "95% interval": [f"{term.low:.3g} to {term.high:.3g}" for term in terms.itertuples()],
        "Standard error": terms["standard_error"].map("{:.3g}".format),
        "z": terms["z"].map("{:.2f}".format),
        "p": terms["p"].map("{:.2g}".format),
    }
    return Listing(pd.DataFrame(shown).iloc[:, : None if terms["p"].notna().all() else 2], caption)


def _formula(results: Results) -> Section:
    found, table = results.summary["stepwise"], results.table
    parts: list[str | Chart | Listing] = [
        found["estimated"],
        f"For {table.outcome} = {table.classes[1]}, in the table's units: {found['formula']}. "
        "The saved model recalibrates this score on held-out rows before it gives a probability.",
    ]
    terms = results.tables["formula"]
    if not found["is_finite"]:
        return Section("The formula", [*parts, wording.SEPARATION])
    caption = "Wald tests on all rows. They ignore the selection, so they overstate the evidence."
    parts += [_list_terms(terms, caption), wording.describe_influence(found)]
    if len(rows := results.tables["influential_rows"]):
        rows = rows.head(_LISTED_ROWS).rename(columns={"cooks_distance": "cook's distance"})
        caption = (
            "The most influential rows, numbered among those analysed. Check them for errors; "
            "dropping rows because they fit badly would bias the estimate."
        )
        parts.append(Listing(rows.round(3).rename(columns=str.capitalize), caption))
    return Section("The formula", parts)


def _order(results: Results) -> Section:
    summary, orders = results.summary, results.tables["orders"]
    chosen, metric = summary["stepwise"]["order"], summary["search"]["metric"]
    return Section(
        "Model order and model frequency",
        [
            wording.describe_orders(summary),
            Chart(
                "model_order",
                draw.order_curves(orders, chosen, metric, is_information=False),
                "Selection is repeated in every training set. The dotted line is the formula's "
                "order; the peak of a curve is optimistic.",
            ),
            Chart(
                "information_criteria",
                draw.order_curves(orders, chosen, "Criterion", is_information=True),
                "AIC and BIC on all rows; lower is better. Neither pays for the selection, so "
                "both lean towards large models.",
            ),
            f"{wording.describe_frequency(summary)} This is a sterner test of stability than the "
            "validation's training sets, which share most of their rows.",
            Chart(
                "model_frequency",
                draw.frequency_bars(results.tables["model_frequency"]),
                f"The commonest sets of {count(chosen, 'variable')}. Among the first "
                f"{COALESCED_SETS}, a set absorbs a later one whose variables pair off with its "
                f"own at |rs| above {INTERCHANGEABLE}.",
            ),
        ],
    )


def _svm(results: Results) -> Section:
    found, metric = results.summary["stepwise"], results.summary["search"]["metric"]
    svm, regions = found["svm"], results.tables["risk_regions"]
    counts = {
        title: [
            f"{row[f'{kind}_events']} of {row[f'{kind}_rows']}" for _, row in regions.iterrows()
        ]
        for kind, title in [("held_out", "Events, held out"), ("fitted", "Events, as fitted")]
    }
    bounds = "f ≤ -1", "-1 < f ≤ 0", "0 < f < 1", "f ≥ 1"
    slice_note = (
        " The map holds the other variables at their medians, so a row may lie outside its region."
    )
    return Section(
        "An SVM on the same variables",
        [
            f"The best RBF kernel has sigma {svm['sigma']:g} and C {svm['cost']:g}, on z-scores. "
            "The classes are weighted equally, so high risk means above the cohort's average."
            + " No setting converged on every split."
            * (not svm["converged"]),
            Chart(
                "svm_grid",
                draw.svm_grid(results.tables["svm_grid"], metric),
                "Each setting, with the variables chosen anew in every training set. The best "
                "cell is optimistic.",
            ),
            Chart(
                "risk_map",
                draw.risk_regions(results.details.risk_map, found["variables"], results.table),
                "The SVM fitted to all rows: low risk in blue, high in orange, and paler inside "
                "the margin, where it is uncertain." + slice_note * (found["order"] > 2),
            ),
            Listing(
                pd.DataFrame({"Region": REGIONS, "Decision value": bounds, **counts}),
                "Judge the regions by the held-out counts: the map was fitted to these rows.",
            ),
        ],
    )


def _comparison(results: Results) -> Section:
    found, metric = results.summary["stepwise"], results.summary["search"]["metric"]
    models, names = found["models"], [row["model"] for row in found["models"]]
    shown = {
        name: [wording.format_interval(row, name) for row in models]
        for name in dict.fromkeys([metric, "spearman", "auc"])
    }
    leads = ["", *(wording.format_interval(row, "lead", "+") for row in models[1:])]
    parts: list[str | Chart | Listing] = [
        Listing(
            pd.DataFrame({"Model": names, **shown, f"Lead in {metric} over the formula": leads}),
            "On the same splits, with 95% intervals. The formula is corrected for the choice of "
            "order, and the SVM for that of sigma and C at the formula's order.",
        ),
        Chart(
            "risk_groups",
            draw.risk_groups(results.tables["risk_groups"], names),
            f"Equal groups, sorted by the model with the best estimate ({found['sorted_by']}), "
            "which flatters that model. Points are observed rates with their standard errors, and "
            "lines are mean held-out predictions.",
        ),
    ]
    if dose := found["dose_models"]:
        values = [
            ", ".join(f"{name} {value:.3g}" for name, value in each.items())
            for each in dose["parameters"].values()
        ]
        frame = pd.DataFrame({"Model": list(dose["parameters"]), "Parameters": values})
        parts += [Listing(frame, "The dose models on all rows, in Gy."), *dose["doubts"]]
    return Section("The models compared", parts)


def _exploration(results: Results) -> Section:
    table, matrix = results.table, results.tables["spearman"]
    scores, explained = results.details.components
    caption = "Spearman's rank correlations of the outcome and the variables."
    if len(matrix) - 1 < len(table.names):
        caption += (
            f" Of {len(table.names):,} variables, these are the formula's and those most "
            "correlated with the outcome."
        )
    return Section(
        "Correlations and principal components",
        [
            Chart("spearman", draw.correlation_map(matrix), caption),
            Chart(
                "explained_variance",
                draw.explained_variance(explained),
                "Principal components of all the z-scored variables.",
            ),
            Chart(
                "components",
                score_plot(scores, explained, table.labels, draw.name_classes(table)),
                "The rows on the first two components, by outcome.",
            ),
        ],
    )


def _published(results: Results) -> Section:
    published, models = (results.summary["stepwise"][key] for key in ("as_published", "models"))
    frame = pd.DataFrame(
        {
            "Model": [row["model"] for row in models[:2]],
            "Spearman, as published (optimistic)": [
                f"{published[name]['spearman']:.3f}" for name in ("logistic", "svm")
            ],
            "Spearman, honest": [wording.format_interval(row, "spearman") for row in models[:2]],
        }
    )
    return Section(
        "The paper's own protocol",
        [
            wording.describe_published(published),
            Listing(frame, "Report the honest figures."),
            _list_terms(
                pd.DataFrame(published["terms"]),
                "The commonest set, refitted on all rows. This is not the saved model.",
            ),
        ],
    )


def methods(results: Results) -> str:
    search, found = results.summary["search"], results.summary["stepwise"]
    entry = {
        "wald": "Wald's statistic, or by likelihood ratio where a variable separated the classes",
        "lr": "likelihood ratio",
    }[search["entry"]]
    order = f"was fixed at {search['order']}"
    if not isinstance(search["order"], int):
        by = wording.CRITERIA.get(search["order"], f"held-out {search['metric']}")
        order = f"was chosen from 1 to {search['max_order']} by {by}"
    sentences = [
        "Following El Naqa et al. (2010), variables entered a logistic model one at a time by "
        f"{entry}; selection was repeated in every training set, and the model order {order}.",
        "Coefficients were estimated with Firth's penalty." * search["firth"],
        "Leave-one-out training sets were trimmed at random to the same class counts."
        * (search["resampling"] == "leave-one-out" and results.table.groups is None),
        f"Model frequency was counted over {count(search['bootstraps'], 'bootstrap sample')}.",
        "An RBF support vector machine with balanced class weights was tuned on the same splits "
        "and variables, over sigma from 0.5 to 5 and C from 1 to 100,000.",
        "Dose-response models were fitted by maximum likelihood on the same splits, except those "
        "with published parameters." * bool(found["dose_models"]),
        "No row was removed for its Cook's distance.",
    ]
    return " ".join(filter(None, sentences))
