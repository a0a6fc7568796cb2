import shutil
from contextlib import closing

import pytest

from solar_stream import InputError, NotFoundError, Store
from solar_stream.client import Client
from solar_stream.server.grpc.server import Server
from tests.support.shop import top

SOLR = """# From the old shop
Couch, SOFA ,settee

tv => television set
cell phone, mobile
5\\,5 mm => größe m
"""
RULES = ["5\\,5 mm => größe m", "cell phone, mobile", "couch, settee, sofa", "tv => television set"]


@pytest.fixture
def shop(stocked):
    return stocked(
        "Leather sofa", "Leather couch", "Leather pouch", "Television set", "TV stand",
        "Tea set", "Mobile charger", "Cell phone case", "Fuel cell",
    )  # fmt: skip


def matches(store, query):
    return [(hit.id, hit.match) for hit in store.search(query, strict=True).hits]


def test_rules_work_both_ways_one_way_and_on_phrases_at_once(shop):
    assert matches(shop, "settee") == []
    assert shop.add_synonyms(RULES) == 4
    assert matches(shop, "couch") == [("b", "words"), ("a", "synonym")]
    assert matches(shop, "leather sofas") == [("a", "words"), ("b", "synonym")]
    assert sorted(matches(shop, "settee")) == [("a", "synonym"), ("b", "synonym")]
    assert matches(shop, "tv") == [("e", "words"), ("d", "synonym")]
    assert matches(shop, "television set") == [("d", "words")]
    assert matches(shop, "cell phone charger") == [("g", "synonym")]
    assert matches(shop, "mobile") == [("g", "words"), ("h", "synonym")]
    assert top(shop.search("couch"))[:2] == ["b", "a"]  # And not the pouch.
    assert top(shop.search("cell phone"))[:2] == ["h", "g"]  # And not the fuel cell.
    assert shop.remove_synonyms("sofa,couch,settee") == 1
    assert matches(shop, "couch") == [("b", "words")]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_file_of_solr_is_imported_however_it_was_saved(shop, tmp_path, encoding):
    (file := tmp_path / "synonyms.txt").write_text(SOLR, encoding, newline="\r\n")
    shop.add_synonyms("mug, cup")
    assert (shop.import_synonyms(file), shop.import_synonyms(file)) == (4, 0)
    assert len(shop.synonyms()) == 5
    shop.import_synonyms(file, replace=True)
    assert shop.synonyms() == RULES


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        ("sofa", "needs two different phrases"),
        ("sofa; couch", "needs two different phrases"),
        ("sofa =>", "needs two different phrases"),
        ("a => b => c", "more than one =>"),
        ("sofa, ?!", "no word to search for"),
        ("sofa, " + "long " * 9, "the limit is 8"),
        (",".join(f"w{n}" for n in range(101)), "the limit is 100"),
        ("sofa, \x1b[2J", "must be text"),
    ],
)
def test_a_bad_rule_is_named_and_nothing_changes(shop, tmp_path, rule, cause):
    (file := tmp_path / "synonyms.txt").write_text(f"mug, cup\n{rule}\n")
    with pytest.raises(InputError, match=f"synonyms.txt, line 2: .*{cause}"):
        shop.import_synonyms(file)
    with pytest.raises(InputError, match=cause):
        shop.add_synonyms(["mug, cup", rule])
    assert shop.synonyms() == []


def test_the_rules_live_in_the_log(shop, path):
    shop.add_synonyms(RULES)
    shop.remove_synonyms(RULES[0])
    shop.close()
    shutil.rmtree(path / "index")
    with Store(path) as again:
        again.train(device="cpu")
        assert (again.synonyms(), again.rejected(), again.verify()) == (RULES[1:], [], [])


def test_a_client_has_them_too(shop):
    with closing(Server(shop, "127.0.0.1:0")) as server, Client(server.address) as client:
        assert (client.add_synonyms(RULES), client.synonyms()) == (4, RULES)
        result = client.search("lether settee", strict=True)
        assert (result.total, result.corrections) == (2, {"lether": "leather"})
        assert [hit.match for hit in result.hits] == ["typo", "typo"]
        with pytest.raises(NotFoundError, match="no rule 'cup, mug'"):
            client.remove_synonyms([RULES[0], "mug, cup"])
        assert client.remove_synonyms(RULES) == 4


def test_the_commands(cli, shop, tmp_path):
    assert "Added 1 new rule" in cli.run("add-synonyms", "settee => sofa").stdout
    found = cli.json("search", "settee", "--strict")
    assert (found["total"], found["hits"][0]["match"]) == (1, "synonym")
    (file := tmp_path / "out.txt").write_text(cli.run("synonyms").stdout)
    cli.run("remove-synonyms", "settee=>sofa")
    assert "The store has 1" in cli.run("import-synonyms", file).stdout


def test_a_rule_may_have_a_joiner_as_persian_words_do(stocked):
    store = stocked("کتاب\u200cخانه", language="fa")
    store.add_synonyms("قفسه => کتاب\u200cخانه")
    assert store.search("قفسه").total == 1
