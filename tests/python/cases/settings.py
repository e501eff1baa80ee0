"""Settings, their priorities, and the tables of components."""

import os

from scrapy.downloadermiddlewares.retry import RetryMiddleware
from scrapy.exceptions import NotConfigured
from scrapy.settings import BaseSettings, Settings, overridden_settings
from scrapy.utils.conf import build_component_list
from scrapy.utils.misc import arg_to_iter, load_object
from scrapy.utils.project import get_project_settings
from scrapy.utils.test import get_crawler
from support import logged, raises, same

RETRY = "scrapy.downloadermiddlewares.retry.RetryMiddleware"


def test_a_value_gives_way_only_to_an_equal_or_higher_priority():
    settings = Settings({"A": 1}, "spider")
    settings.set("A", 2, "project")
    settings.delete("A", "addon")
    same((settings["A"], settings.getpriority("A")), (1, 30))
    settings.update(BaseSettings({"A": 3}, "spider"), "default")
    same(settings["A"], 3)
    same((settings["NONE_SUCH"], "NONE_SUCH" in settings), (None, False))


def test_text_from_the_command_line_is_converted():
    settings = BaseSettings({"no": "false", "one": "1", "list": "a,b", "json": '{"a": 1}', "number": "7", "bad": "on"})
    same([settings.getbool("no"), settings.getbool("one"), settings.getint("number")], [False, True, 7])
    same([settings.getlist("list"), settings.getlist("unset")], [["a", "b"], []])
    same([settings.getdictorlist(name) for name in ("list", "json", "number")], [["a", "b"], {"a": 1}, ["7"]])
    with raises(ValueError, "boolean"):
        settings.getbool("bad")


def test_a_copy_shares_nothing_and_a_frozen_one_cannot_change():
    settings = Settings({"MINE": [1], "ITEM_PIPELINES": {"a.B": 1}})
    twin = settings.frozencopy()
    settings["MINE"].append(2)
    settings["ITEM_PIPELINES"]["c.D"] = 2
    same((twin["MINE"], twin.copy_to_dict()["ITEM_PIPELINES"]), ([1], {"a.B": 1}))
    with raises(TypeError, "immutable"):
        twin.set("MINE", 0)
    same(dict(overridden_settings(Settings({"RETRY_TIMES": 5, "MINE": 1}))), {"RETRY_TIMES": 5})


def test_a_class_disables_the_component_that_the_base_table_names_by_path():
    settings = Settings({"DOWNLOADER_MIDDLEWARES": {RetryMiddleware: None, "mine.First": 1}})
    listed = build_component_list(settings.getwithbase("DOWNLOADER_MIDDLEWARES"))
    same((listed[0], RETRY in listed), ("mine.First", True))
    settings = Settings({"DOWNLOADER_MIDDLEWARES": {RetryMiddleware: None}})
    listed = build_component_list(settings.get_component_priority_dict_with_base("DOWNLOADER_MIDDLEWARES"))
    same((len(listed), RETRY in listed), (13, False))
    with raises(ValueError, "real number"):
        build_component_list({"a.B": "first"})


def test_an_addon_edits_tables_whatever_their_priority():
    class Addon:
        def update_settings(self, settings):
            settings.set("RETRY_TIMES", 9, "addon")
            settings.set("DEPTH_LIMIT", 9, "addon")
            settings.add_to_list("RETRY_HTTP_CODES", 403)
            settings.replace_in_component_priority_dict("DOWNLOADER_MIDDLEWARES", RetryMiddleware, Addon)

    class Unwilling:
        def update_settings(self, settings):
            raise NotConfigured("no key")

    given = {"ADDONS": {Addon: 2, Unwilling: 1}, "DEPTH_LIMIT": 1, "RETRY_HTTP_CODES": [500]}
    with logged("scrapy.addons") as records:
        crawler = get_crawler(settings_dict=given | {"DOWNLOADER_MIDDLEWARES": {RETRY: 7}})
    settings = crawler.settings
    same([settings[name] for name in ("RETRY_TIMES", "DEPTH_LIMIT", "RETRY_HTTP_CODES")], [9, 1, [500, 403]])
    same(settings.getdict("DOWNLOADER_MIDDLEWARES"), {Addon: 7})
    same([type(addon) for addon in crawler.addons.addons], [Addon])
    assert "no key" in records[0].getMessage()


def test_the_projects_settings_can_be_read_anywhere():
    same(get_project_settings().getlist("SPIDER_MODULES"), ["runner"])


def test_objects_are_loaded_by_path():
    same([load_object(RETRY), load_object(len)], [RetryMiddleware, len])
    for path, error in [
        ("plain", ValueError),
        ("os.none_such", NameError),
        ("none_such.A", ImportError),
        (1, TypeError),
    ]:
        with raises(error):
            load_object(path)
    same([arg_to_iter(value) for value in (None, "ab", {"a": 1}, (1, 2))], [(), ["ab"], [{"a": 1}], (1, 2)])


def test_a_settings_module_with_quotes_or_a_comment_is_refused_with_the_cure():
    own = os.environ["SCRAPY_SETTINGS_MODULE"]
    try:
        for written in ('"shop.settings"', "shop.settings  # live"):
            os.environ["SCRAPY_SETTINGS_MODULE"] = written
            with raises(ValueError, "no quotes and no comment"):
                get_project_settings()
    finally:
        os.environ["SCRAPY_SETTINGS_MODULE"] = own
