import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st

from coin.data import distinct, question_keys, subset, without


def test_repeats_are_merged_whatever_their_case_and_spacing(caplog):
    caplog.set_level("INFO")
    table = pd.DataFrame({"id": list("abc"), "question": ["Où est?", " OU\u0300 \nest? ", "Why?"]})
    assert len(distinct(table)) == 2
    assert "Merged 1 " in caplog.text


def test_choices_image_model_and_data_set_tell_questions_apart():
    row = {"question": "q", "choices": ["a", "b"], "image": b"1", "model": "m", "dataset": "d"}
    changes = [{}, {"choices": ["a", "c"]}, {"image": b"2"}, {"model": "n"}, {"dataset": "e"}]
    rows = [row | change for change in changes] + [row | {"choices": np.array(["a", "b"])}]
    assert len(distinct(pd.DataFrame(rows))) == 5


def test_the_survivor_is_fair_in_a_file_sorted_by_label():
    table = pd.DataFrame({"question": list(map(str, range(2000))) * 2})
    table["correct"] = table.index < 2000
    for ids in (table.index.astype(str), table["question"]):
        assert abs(distinct(table.assign(id=ids))["correct"].mean() - 0.5) < 0.04


def test_the_survivor_does_not_depend_on_row_order():
    table = pd.DataFrame({"id": list(map(str, range(90))), "question": list("abcdefghi") * 10})
    shuffled = table.sample(frac=1, random_state=0).reset_index(drop=True)
    assert set(distinct(table)["id"]) == set(distinct(shuffled)["id"])


def test_equal_ids_alone_warn_and_merge_nothing(caplog):
    assert len(distinct(pd.DataFrame({"id": ["1", "1"], "correct": [True, True]}))) == 2
    assert "columns.question=id" in caplog.text


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.integers(1, 29), st.integers(0, 1000))
def test_subsets_nest_and_ignore_row_order(limit, seed):
    table = pd.DataFrame([{"model": m, "question": f"q{i}"} for m in "ab" for i in range(30)])
    small = subset(table, limit, seed)
    a, b = (set(group) for _, group in small.groupby("model")["question"])
    assert a == b and len(a) == limit
    assert a < set(subset(table, limit + 1, seed)["question"])
    assert a == set(subset(table.sample(frac=1, random_state=seed), limit, seed)["question"])


def test_the_seed_changes_the_subset():
    table = pd.DataFrame({"id": list(map(str, range(100)))})
    assert not subset(table, 10, 0).equals(subset(table, 10, 1))


def test_keys_are_exact_and_stay_the_same_across_versions():
    row = {"question": "q", "choices": ["a", "b"], "image": b"1"}
    changes = [{}, {"question": "Q"}, {"choices": ["b", "a"]}, {"image": b"2"}]
    keys = question_keys(pd.DataFrame([row | change for change in changes]))
    assert len(set(keys)) == 4
    assert keys[0] == "5e6ad75e481d1d1c5f1f442127a41d4d"


def test_prompt_examples_leave_the_pool():
    table = pd.DataFrame({"question": ["Who  is it?", "Why?"]})
    assert without(table, ["who is it?"]).to_dict() == {"question": {0: "Why?"}}
