//! Scrapy projects run with no file edited.

mod building;
mod commands;
mod contracts;
mod doctor;
mod feeds;
mod finding;
mod guards;
mod machine;
mod packages;
mod settings;

use crate::support::*;

/// Makes the project `shop`, with these lines in its `settings.py`. It may reach loopback servers.
pub fn project(settings: &str) -> Folder {
    let folder = Folder::empty();
    folder.write("scrapy.cfg", "[settings]\ndefault = shop.settings\n");
    folder.write("shop/__init__.py", "");
    folder.write("shop/spiders/__init__.py", "");
    let usual = "SPIDER_MODULES = ['shop.spiders']\nALLOW_PRIVATE_HOSTS = ['localhost', '127.0.0.1']";
    folder.write("shop/settings.py", format!("{usual}\n{settings}\n"));
    folder
}

/// Returns a module with one spider, whose class has these lines after its name.
pub fn spider(name: &str, body: &str) -> String {
    let body: Vec<_> = body.lines().map(|line| format!("    {line}")).collect();
    format!("import os, scrapy\n\nclass Spider(scrapy.Spider):\n    name = {name:?}\n{}\n", body.join("\n"))
}

/// Returns a module whose spider downloads nothing, and yields the value of an expression as its one item.
pub fn yielding(name: &str, item: &str) -> String {
    spider(name, &format!("async def start(self):\n    yield {item}"))
}

/// These lines make a spider yield each page's title and follow its links, from the URL in `-a url`.
pub const FOLLOWING: &str = "
async def start(self):
    yield scrapy.Request(self.url)
def parse(self, response):
    yield {'title': response.css('title::text').get()}
    yield from response.follow_all(css='a')";

/// Runs a command whose words may hold spaces.
pub fn run_words(folder: &Folder, words: &[&str]) -> Run {
    Run::of(folder.command("").args(words).output().unwrap())
}
