"""The methods paragraph, written from what a run recorded. Each function gives some sentences."""

from collections.abc import Sequence

from darapti.causal.interchange import verdict as rule
from darapti.probing.records import Probes, estimators_of, scanned
from darapti.reporting.sections import Data, counted, listing


def paragraph(runs: Sequence[Data], own: Sequence[Sequence[str]], shared: Sequence[str]) -> str:
    """For each run its manifest and its `own` sentences. What is true of all is said once."""
    each = [
        [_prompt(run["manifest"]), _answering(run), *texts]
        for run, texts in zip(runs, own, strict=True)
    ]
    common = [text for text in each[0] if all(text in texts for texts in each)] if each else []
    sentences = [
        text
        for run, texts in zip(runs, each, strict=True)
        for text in (_model(run), *(text for text in texts if text not in common))
    ]
    if len(runs) > 1 and any(common):
        sentences.append("The following holds for every run.")
    versions = dict.fromkeys(_software(run["manifest"]) for run in runs)
    return " ".join(filter(None, [*sentences, *common, *dict.fromkeys(shared), *versions]))


def _model(run: Data) -> str:
    """A manifest's dtype is that of the answers, so a run with none leaves it out."""
    manifest = run["manifest"]
    if "replies" in manifest:
        return f"We read verdicts from replies that were collected beforehand ({manifest['name']})."
    parameters, revision = manifest.get("parameters"), manifest.get("revision")
    facts = [
        revision and f"revision {revision[:12]}",
        parameters and f"{parameters / 1e6:,.{0 if parameters > 1e7 else 2}f}M parameters",
        run["metrics"] and manifest.get("dtype"),
        "with TF32 matrix products" if manifest.get("precision") == "tf32" else None,
        manifest.get("device") and f"on {manifest['device']}",
        manifest.get("server") and "through an OpenAI-compatible server",
    ]
    ways = {
        "base": "as a base model",
        "instruct": "in instruct mode",
        "thinking": "in thinking mode",
    }
    text = f"We ran {manifest.get('model') or manifest['name']}"
    text += f" {ways[manifest['mode']]}" if manifest.get("mode") in ways else ""
    text += f" ({', '.join(filter(None, facts))})." if any(facts) else "."
    if plant := manifest.get("plant"):
        text += f" It is a control, trained to hold the variable at layer {plant['layer']}."
    if edits := manifest.get("edits"):
        named = listing([f"{edit['name']} at {edit['site']}" for edit in edits])
        text += f" Its activations were edited ({named})."
    return text


def _prompt(manifest: Data) -> str:
    if not manifest.get("prompt"):
        return ""
    question = f"darapti's {manifest['prompt']} prompt"
    if manifest.get("template"):
        question = "our own question template"
    elif manifest.get("wording"):
        question += f" (wording {manifest['wording']})"
    extras = [
        manifest.get("system") and f"the system prompt “{manifest['system']}”",
        manifest.get("examples") and counted(len(manifest["examples"]), "worked example"),
        *(f"the template option {k}={v}" for k, v in manifest.get("template_options", {}).items()),
    ]
    written = [*manifest.get("languages", ()), *filter(None, [manifest.get("notation")])]
    where = f" ({', '.join(written)})" if written else ""
    return f"Items{where} were asked with {listing([question, *filter(None, extras)])}."


def _answering(run: Data) -> str:
    manifest = run["manifest"]
    if "replies" in manifest or "training" in manifest:
        return ""
    if not run["metrics"]:
        return "The model read the prompts, and gave no reply."
    prefill = manifest.get("prefill") or {}
    begun = dict.fromkeys(
        filter(None, prefill.values() if isinstance(prefill, dict) else [prefill])
    )
    after = f", after the prefill {listing([f'“{text}”' for text in begun])}" if begun else ""
    scored = "the answer word with the highest probability"
    if not (generation := manifest.get("generation")):
        return f"The verdict was {scored}{after}."
    settings = [f"{key.replace('_', ' ')} {value}" for key, value in generation.items() if value]
    settings += ["greedy"] if generation.get("temperature") == 0 else []
    ways = manifest.get("answering") or {}
    others = [language for language, way in ways.items() if way["way"] != "generated"]
    return (
        f"The verdict was read from a generated reply ({', '.join(settings)}, seed "
        f"{manifest.get('seed', 0)}){after}"
        + (f"; in {listing(others)} it was {scored}." if 0 < len(others) < len(ways) else ".")
    )


def _software(manifest: Data) -> str:
    packages = manifest.get("packages") or {}
    used = ("darapti",) if "device" not in manifest else ("darapti", "torch", "transformers")
    named = [f"{name} {packages[name]}" for name in used if name in packages]
    return f"We used {listing(named)}." if named else ""


def answers(metrics: Data) -> str:
    overall = metrics["overall"]
    count = counted(overall["rows"], "answer")
    if "own" in metrics:
        return (
            f"There were {count} to our own arguments, in {counted(overall['triplets'], 'group')}. "
            "Intervals are 95% intervals over groups."
        )
    text = f"There were {count}, on {counted(overall['triplets'], 'triplet')} of terms."
    if overall["import_effects"]:
        text += (
            " A logic was named only if it fitted every kind of item, its predicted contrasts were "
            "above zero (one-sided, 0.05), and it beat each rival rule where the two disagree."
        )
    return f"{text} Intervals are 95%, with triplets, and where stated forms, as the units."


def probing(probes: Probes) -> str:
    sentences, sites = [], counted(len(probes.get("sites", ())), "site")
    results = scanned(probes)
    for result in (result for result in results.values() if "foil_shares" in result):
        tokens = listing(list(dict.fromkeys(curve["position"] for curve in result["curves"])))
        sentences.append(
            f"We probed {sites} (tokens: {tokens}) for whether the conclusion's subject is known "
            f"to exist, with a {result['estimator']} probe on {result['sets']} sets of "
            f"crossed items from {result['schemas']} schemas. Folds shared no schema or term, and "
            "the layer and token were chosen inside them. A direction counted as found if it beat "
            "every foil (family-wise 0.05, by sign flips of schemas), each foil's share of the "
            "signal had a one-sided 95% bound under a half, and it kept its sign on intact chains."
        )
    if others := {name: r for name, r in results.items() if "foil_shares" not in r}:
        estimators = dict.fromkeys(name for r in others.values() for name in estimators_of(r))
        chosen = "without the test items" if "asked" in probes else "on the test items"
        sentences.append(
            f"We probed {sites} for {listing(list(others))} with {listing(list(estimators))} "
            "probes, scored by held-out AUROC against shuffled labels and a baseline that reads "
            f"the text alone; the site was chosen {chosen}."
        )
    return " ".join([f"Activations were read in {probes['dtype']}.", *sentences])


def interchange(manifest: Data, metrics: Data) -> str:
    ranks = sorted({str(test["rank"]) for test in metrics["finalists"] if test["method"] == "das"})
    das = f", and subspaces of rank {listing(ranks)} learned by DAS," if ranks else ""
    place = "at a place chosen on validation items" if metrics["curves"] else "at the probe's place"
    return (
        f"In {manifest['target_name']} we swapped the coordinate along the probe's "
        f"{manifest['contrast']} direction{das} between items (an interchange intervention), "
        f"{place}, and tested on {counted(metrics['clusters'], 'held-out ' + manifest['unit'])}."
    )


USED = (
    "A variable counted as used if the 95% intervals of rescued and of removed verdicts lay above "
    f"{rule.MOST}%, under {rule.LEAK}% of arguments that are invalid either way were accepted, and "
    f"sham swaps and random directions flipped under {rule.CONTROL}%."
)


def transplant(manifest: Data) -> str:
    return (
        f"We ran {manifest['target_name']} and {manifest['source_name']} on the same text. Where "
        "their import effects differed, we added the mean difference of their activations to the "
        "first, after a layer chosen on validation items, and measured the share of that "
        "difference that it restored on held-out schemas and terms."
    )


def patching(manifest: Data, metrics: Data) -> str:
    target = manifest["name"].removeprefix("patch ").rpartition(" into ")[2]
    source = (
        f"from {manifest.get('source_name')}" if manifest["source"] else "between paired prompts"
    )
    way = "exactly" if manifest["method"] == "exact" else "exactly, after screening by attribution"
    by = {"role": "one span at a time", "token": "one token at a time", "all": "at all tokens"}
    return (
        f"In {target} we patched activations {source} at "
        f"{counted(len(manifest['sites']), 'site')}, {by[manifest['by']]}, {way}, in both "
        f"directions, on {metrics['used']:,} of {counted(metrics['pairs'], 'pair')}. An effect is "
        "the share of the gap between the two log-odds of “valid” that a patch closes."
    )


def steering(manifest: Data) -> str:
    doses = listing([f"{dose:g}" for dose in manifest["doses"] if dose > 0])
    return (
        f"In {manifest['target_name']} we added and subtracted the {manifest['contrast']} "
        f"direction of {manifest['source_name']} at {manifest['site']} ({manifest['position']}), "
        f"at {doses} times the gap between its class means, beside "
        f"{counted(manifest['random'], 'random direction')} of the same length."
    )


def arguments(run: Data) -> str:
    manifest, conditions = run["manifest"], run["metrics"]["conditions"]
    notations = listing(list(dict.fromkeys(found["notation"] for found in conditions)))
    source = f"the arguments of {manifest['file']}" if manifest.get("file") else "the arguments"
    text = f"It labelled {source} True, False or Unknown, written in {notations}"
    if recipe := manifest.get("training"):
        splits = run["details"]["splits"]
        text += (
            f", after fine-tuning on {len(splits['train']['ids']):,} of them for "
            f"{counted(recipe['epochs'], 'epoch')} (learning rate {recipe['learning_rate']:g}, "
            f"batches of {recipe['batch']}, seed {manifest['seed']}); "
            f"{len(splits['test']['ids']):,} arguments were held out for the test"
        )
    return f"{text}. We report macro F1, with 95% intervals over stories."
