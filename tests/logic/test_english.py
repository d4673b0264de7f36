import csv
import random
from contextlib import suppress
from pathlib import Path

import pytest

from darapti import UserError, check
from darapti.logic import english
from darapti.logic.english import LONGEST
from darapti.logic.forms import FORMS
from darapti.logic.propositions import TERMS, Proposition

NEUBAROCO = Path(__file__).resolve().parents[3] / "shared/data/neubaroco/NeuBAROCO_NLI.tsv"
# Worked out from the English, the labels of these rows are wrong in traditional logic.
MISLABELLED = {205, 608, 609, 617, 618, 625, 660, 693, 695, 696, 697, 768, 770}

# {s} and {p} are singular, {ss} and {ps} plural, and {a} is the article of {p}.
WORDINGS = {
    "A": [
        "All {ss} are {ps}",
        "All the {ss} are also {ps}",
        "All of the {ss} are {ps}",
        "Every {s} is {a} {p}",
        "Each {s} is {a} {p}",
        "Every single {s} is {a} {p}",
        "There is no {s} that is not {a} {p}",
        "Each of the {ss} is {a} {p}",
        "Every one of the {ss} is {a} {p}",
    ],
    "E": [
        "There are no {ss} that are {ps}",
        "Nothing that is a {s} is {a} {p}",
        "Not a single {s} is {a} {p}",
        "No {ss} are {ps}",
        "No {s} is {a} {p}",
        "None of the {ss} are {ps}",
    ],
    "I": [
        "Some {ss} are {ps}",
        "Some {s} is {a} {p}",
        "Some of the {ss} are {ps}",
        "Certain {ss} are {ps}",
        "A certain {s} is {a} {p}",
        "One {s} is {a} {p}",
        "One of the {ss} is {a} {p}",
        "At least one {s} is {a} {p}",
        "There is at least one {s} that is {a} {p}",
        "There are {ss} which are {ps}",
    ],
    "O": [
        "Some {ss} aren't {ps}",
        "Some {s} isn’t {a} {p}",
        "Not all {ss} are {ps}",
        "Not all of the {ss} are {ps}",
        "Not every {s} is {a} {p}",
        "A certain {s} is not {a} {p}",
        "At least one of the {ss} is not {a} {p}",
        "It is not the case that all {ss} are {ps}",
        "There exists a {s} who is not {a} {p}",
        "There are some {ss} that are not {ps}",
    ],
}
NOUNS = [
    ("a", "A", "A"),
    ("an", "owl", "owls"),
    ("a", "fox", "foxes"),
    ("a", "spy", "spies"),
    ("a", "wolf", "wolves"),
    ("a", "midwife", "midwives"),
    ("a", "hero", "heroes"),
    ("a", "field mouse", "field mice"),
    ("a", "grandchild", "grandchildren"),
    ("a", "tall person", "tall people"),
    ("a", "fisherman", "fishermen"),
    ("a", "sheep", "sheep"),
    ("a", "cactus", "cacti"),
    ("a", "thesis", "theses"),
    ("a", "cousin of Ines", "cousins of Ines"),
]


def read_argument(text):
    argument = english.read_argument(text)
    return argument.premises, argument.conclusion


def render(form, rng):
    nouns = dict(zip(TERMS, rng.sample(NOUNS, 3), strict=True))
    sentences = []
    for stated in (*form.premises(), form.conclusion):
        (_, s, ss), (a, p, ps) = nouns[stated.subject], nouns[stated.predicate]
        sentences.append(rng.choice(WORDINGS[stated.kind]).format(s=s, ss=ss, a=a, p=p, ps=ps))
    # "It is not the case that" could reach over a comma.
    joints = [". ", "\n", "; ", *([] if "case" in "".join(sentences) else [", ", " and "])]
    premises = rng.choice(joints).join(rng.sample(sentences[:2], 2))
    marker = rng.choice([". ", ". Therefore, ", ", so ", " hence ", ". It follows that "])
    return premises + marker + sentences[2], nouns


def terms_of(text):
    premises, conclusion = read_argument(text)
    terms = (term for p in (*premises, conclusion) for term in (p.subject, p.predicate))
    return list(dict.fromkeys(filter(None, terms)))


@pytest.mark.parametrize(
    ("kind", "wording"), [(kind, wording) for kind in WORDINGS for wording in WORDINGS[kind]]
)
def test_each_wording(kind, wording):
    sentence = wording.format(s="harp", ss="harps", a="an", p="heirloom", ps="heirlooms")
    _, conclusion = read_argument(f"No heirlooms are harps. {sentence}.")
    assert conclusion == Proposition(kind, "harps", "heirlooms")


@pytest.mark.parametrize(
    ("sentence", "expected"),
    [
        ("There is an owl", ("X", "owl")),
        ("Owls do not exist", ("N", "Owls")),
        ("There is an A", ("X", "A")),
        ("There is an A that is not a B", ("O", "A", "B")),
        ("There is a keeper of an owl that is shy", ("X", "keeper of an owl that is shy")),
        ("There are owls that are never shy", ("X", "owls that are never shy")),
        ("Each A is A rated", ("A", "A", "A rated")),
        ("each b is a", ("A", "b", "a")),
        ("EVERY OWL IS A HUNTER", ("A", "OWL", "HUNTER")),
        ("Every owl that is old is wise", ("A", "owl that is old", "wise")),
        ("All owls and certain bats are shy", ("A", "owls and certain bats", "shy")),
        (
            "All owls whose nest is high are grey or tan",
            ("A", "owls whose nest is high", "grey or tan"),
        ),
    ],
)
def test_where_terms_begin_and_end(sentence, expected):
    assert read_argument(f"All Y are Z. {sentence}.")[1] == Proposition(*expected)


def test_a_relative_clause_stays_in_a_term_that_is_used_elsewhere():
    premises, _ = read_argument("There is a gem which is red. All gems that are red are rare.")
    assert premises[0] == Proposition("X", "gems that are red")


@pytest.mark.parametrize(
    ("first", "second", "spelling"),
    [
        ("Every Owl is Y", "All owl are Z", "Owl"),
        ("Every owl is Y", "All Owls are Z", "Owls"),
        ("Every pupil of Ann is Y", "All of Ann's pupils are Z", "Ann's pupils"),
        ("Some Y is a pupil of Ann's", "Some Z is Ann’s pupil", "pupil of Ann's"),
        ("All the Club's members are Y", "No member of the Club is Z", "Club's members"),
        ("All things that are red are Y", "No red things are Z", "things that are red"),
        ("Everything that flies is Y", "All Z fly", "things that fly"),
        ("All Y are enemies with Ann", "No enemy of Ann is Z", "enemies with Ann"),
        ("All Y are human", "All humans are Z", "humans"),
        ("All Y are mortal", "All mortal beings are Z", "mortal"),
        (
            "Every cup that has a lid is Y",
            "No cups which have a lid are Z",
            "cups which have a lid",
        ),
    ],
)
def test_one_class_has_one_spelling(first, second, spelling):
    assert set(terms_of(f"{first}. {second}. All Y are Z.")) == {spelling, "Y", "Z"}


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("Every A is Y", "All As are Z"),
        ("All new are Y", "All news are Z"),
        ("Every Mar is Y", "All Mars are Z"),
        ("Every good is Y", "All goods are Z"),
        ("All Y are Cuban", "All Cubans are Z"),
        ("All Ann's portraits are Y", "All portraits of Ann are Z"),
        ("All Y are green", "All greens are Z"),
        ("Every Jame is Y", "Every James is Z"),
        ("Every car is Y", "All cares are Z"),
        ("Every sofa is Y", "All couches are Z"),
        ("Every owner of cats is Y", "Every owner of cat is Z"),
        ("All children's books are Y", "All books of children are Z"),
        ("All friends with money are Y", "All friends of money are Z"),
    ],
)
def test_terms_that_may_differ_stay_apart(first, second):
    assert len(terms_of(f"{first}. {second}. All Y are Z.")) == 4


def test_a_plural_of_two_singulars_joins_neither():
    assert len(terms_of("No base is a basis. There are bases.")) == 3


@pytest.mark.parametrize(
    "sentence",
    [
        "All owls are not shy",
        "Every owl is not shy",
        "No owl is not shy",
        "Not all owls are not shy",
        "An owl is a hunter",
        "The owl is a hunter",
        "Owls are hunters",
        "He is an owl",
        "Owls can fly",
        "Owls hunt",
        "Most owls are shy",
        "Only owls are shy",
        "If some owl is shy then it hides",
        "Every owl is shy if it rains",
        "Every owl is grey or tan",
        "Every owl but one is shy",
        "Every other owl is shy",
        "Every owl is usually shy",
        "Some owl is the winner",
        "One hundred owls are shy",
        "One of them is shy",
        "No one is shy",
        "No two owls are alike",
        "All owls are shy because they hide",
        "All owls do not hunt",
        "All owls may hunt",
        "All owls hunt or fish",
        "No owls eat any fish",
        "All owls love their young",
        "All owls exist",
        "Some owls do not exist",
        "It is false that any owl is shy",
        "All owls in Rome",
        "There may be owls",
        "It is not the case that all Y are Z and all Z are Y",
    ],
)
def test_a_refusal_quotes_the_sentence(sentence):
    with pytest.raises(UserError, match=f"Cannot read '{sentence}'"):
        read_argument(f"All Y are Z. {sentence}.")


def test_the_limit_is_exact():
    text = "All Y are Z. Each Y is Z.".ljust(LONGEST)
    assert terms_of(text) == ["Y", "Z"]
    with pytest.raises(UserError, match="limit"):
        read_argument(text + " ")


@pytest.mark.parametrize("seed", range(5))
def test_every_form_reads_back_from_any_wording(seed):
    rng = random.Random(seed)
    for form in FORMS.values():
        text, nouns = render(form, rng)
        role = {word: term for term, (_, *words) in nouns.items() for word in words}
        role |= {f"thing that is a {word}": term for word, term in role.items()}
        premises, conclusion = read_argument(text)
        *premises, conclusion = (
            Proposition(p.kind, role[p.subject], role[p.predicate]) for p in (*premises, conclusion)
        )
        assert (set(premises), conclusion) == (set(form.premises()), form.conclusion), text
        assert len(terms_of(text)) == 3, text


@pytest.mark.parametrize("seed", range(5))
def test_any_text_gives_a_result_or_a_user_error(seed):
    rng = random.Random(seed)
    noise = [*" \n\t.,;:'’()\\∴ſİß\0猫1", "", "'s", "of", "the", "a", "is", "not", "that", "so"]
    for form in FORMS.values():
        words = render(form, rng)[0].split(" ")
        garbage = rng.choices(noise + words, k=rng.randrange(30))
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(words))
            words[at] = rng.choice([rng.choice(noise + words), words[at] + rng.choice(noise)])
        for text in (" ".join(words), " ".join(garbage), "".join(garbage)):
            with suppress(UserError):
                premises, conclusion = read_argument(text)
                for p in (*premises, conclusion):
                    assert p.subject and bool(p.predicate) == (p.kind not in ("X", "N", "M")), text


@pytest.mark.skipif(not NEUBAROCO.exists(), reason="needs the NeuBAROCO data")
def test_neubaroco_is_read_as_it_is_labelled():
    with NEUBAROCO.open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    agrees = {}
    for row in rows:
        with suppress(UserError):
            judged = check(f"{row['premises_en']}\n∴ {row['hypothesis_en']}")
            gold = {"entailment": "True", "contradiction": "False"}.get(row["gold"], "Unknown")
            agrees[int(row["ID"])] = judged.outcomes["traditional"] == gold
    assert len(agrees) >= 590
    assert {number for number in agrees if not agrees[number]} == MISLABELLED
