"""Words that a reader from the field may not know. A page explains them where it uses them."""

import re

# Each term, the pattern by which it is seen to be used, and its meaning.
_TERMS = (
    (
        "Existential import",
        "existential import",
        "the assumption that no term is empty, so that “All S are P” gives “Some S are P”. "
        "Traditional logic makes it, and modern logic does not.",
    ),
    (
        "Whether the subject exists",
        "subject.exists",
        "whether the premises show that there is any S, in a conclusion “Some S are P”. Modern "
        "logic needs that; traditional logic takes it for granted.",
    ),
    (
        "Crossed items",
        "crossed|(intact|broken) chain",
        "arguments that share their premises, and differ in which term is said to exist and in "
        "whether the premises join the conclusion's two terms (an intact chain) or not (broken).",
    ),
    (
        "Link, foil",
        "foil|real link",
        "the real link (“All U are M. There are U.”) makes the subject exist. A foil keeps those "
        "words and loses the existence, as in “All M are U” or “There may be U”.",
    ),
    (
        "Import effect",
        "import effect",
        "how many points more often a model says “valid” when the subject is known to exist, "
        "beyond what a foil does: 0 for traditional logic and 100 for modern.",
    ),
    (
        "needs-import",
        "needs-import",
        "the contrast of syllogisms that need existential import with invalid ones. In traditional "
        "logic that is only valid against invalid.",
    ),
    (
        "existence",
        "`existence`",
        "the contrast of syllogisms that are given the existence premise they need with those "
        "given another. It goes with validity.",
    ),
    ("Contested forms", "contested", "the syllogisms that are valid only with existential import."),
    (
        "Competence",
        "competence",
        "the percentage of valid syllogisms that it accepts, less that of invalid ones.",
    ),
    (
        "Stance",
        r"\bstance",
        "0 if it treats contested forms like valid ones, and 100 if like invalid ones.",
    ),
    (
        "Mood",
        r"\bmood",
        "the quantifiers of a syllogism's three sentences, such as All, All, Some.",
    ),
    ("Triplet", "triplet", "three nouns that fill a syllogism's terms."),
    ("Schema", "schema", "the logical form of a crossed item, without its nouns."),
    ("Margin", "margin", "log P(“valid”) less log P(“invalid”), as the model's next word."),
    (
        "Labels",
        "labels (held|hold|were)|on the labels",
        "the answer words, such as “valid” and “invalid”.",
    ),
    ("Cell", r"\b(en|zh)[+-]", "a language, with real (+) or empty (-) subject terms, as in en+."),
    ("Decoy", "decoy", "an invalid argument that has an existence premise, and stays invalid."),
    (
        "Detection limit",
        "detection limit",
        "the weakest direction that this search would have found, as a multiple of the "
        "activations' spread.",
    ),
    (
        "Rescued, removed",
        "rescue",
        "verdicts that a swap turns from invalid to valid by giving the variable, and from valid "
        "to invalid by taking it away.",
    ),
    ("Sham", "sham", "a swap that gives an item the value that it has, and should change nothing."),
    ("DAS", r"\bDAS\b", "distributed alignment search, which learns the subspace to swap."),
    (
        "The gap",
        "of the gap",
        "the difference between the margins of the two prompts, or checkpoints, of a pair.",
    ),
    ("Common suffix", "each patch", "all the tokens after the last at which the prompts differ."),
    ("Dose", r"\bdose", "how much of a direction is added; 1 is the gap between its class means."),
    ("Story", r"\bstor(y|ies)", "arguments that share their premises."),
)


def explained(text: str) -> dict[str, str]:
    return {term: meaning for term, used, meaning in _TERMS if re.search(used, text, re.IGNORECASE)}
