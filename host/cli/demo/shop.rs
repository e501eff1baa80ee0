//! The demo's shop, on a loopback port of its own.

use std::io;

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

const PER_PAGE: usize = 3;

/// Each product has a name, a price, a tag and a description.
const PRODUCTS: [(&str, &str, &str, &str); 9] = [
    ("Copper kettle", "48.00", "kitchen", "Whistles in G."),
    ("Linen apron", "22.50", "kitchen", "Two deep pockets."),
    ("Oak stool", "65.00", "furniture", "Three legs, so it never rocks."),
    ("Slate coasters", "12.00", "kitchen", "A set of six."),
    ("Brass lamp", "89.90", "lighting", "The arm bends twice."),
    ("Jute rug", "54.00", "floor", "Woven flat."),
    ("Crème jug", "17.25", "kitchen", "Pours without a drip."),
    ("Cedar shelf", "39.00", "furniture", "Keeps moths away."),
    ("Felt slippers", "28.00", "floor", "Warm &amp; quiet."),
];

/// Each listing also has a link that looks like a product's and leads to another site.
const ADVERTS: [&str; 3] =
    ["https://partner.example/kettles", "https://ads.example/click?to=lamps", "http://localhost.example/slippers"];

/// Serves until the program ends. Returns the port, which is any free one if 0 was asked for.
pub async fn serve(port: u16) -> io::Result<u16> {
    let listener = TcpListener::bind(("127.0.0.1", port)).await?;
    let port = listener.local_addr()?.port();
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            tokio::spawn(answer(stream));
        }
    });
    Ok(port)
}

async fn answer(mut stream: TcpStream) -> io::Result<()> {
    let mut lines = BufReader::new(&mut stream).lines();
    let request = lines.next_line().await?.unwrap_or_default();
    while lines.next_line().await?.is_some_and(|header| !header.is_empty()) {}
    let (status, body) = page(request.split(' ').nth(1).unwrap_or_default())
        .map_or(("404 Not Found", String::new()), |page| ("200 OK", page));
    let head = format!(
        "HTTP/1.1 {status}\r\nContent-Type: text/html; charset=utf-8\r\nContent-Length: {}\r\nConnection: close",
        body.len()
    );
    stream.write_all(format!("{head}\r\n\r\n{body}").as_bytes()).await
}

fn page(path: &str) -> Option<String> {
    match path.rsplit_once('/')? {
        ("", "") => listing(0),
        ("/page", number) => listing(number.parse().ok()?),
        ("/product", number) => product(number.parse().ok()?),
        _ => None,
    }
}

fn listing(page: usize) -> Option<String> {
    let advert = ADVERTS.get(page)?;
    let products = PRODUCTS.iter().enumerate().skip(page * PER_PAGE).take(PER_PAGE);
    let links: String = products
        .map(|(number, (name, ..))| format!("<li><a class=product-link href=/product/{number}>{name}</a>"))
        .collect();
    let next = if page + 1 < ADVERTS.len() { format!("<a href=/page/{}>Next</a>", page + 1) } else { String::new() };
    Some(format!(
        "<!doctype html><title>Shop</title><ul>{links}<li><a class=product-link href='{advert}'>Sponsored</a></ul><div class=pager>{next}</div>"
    ))
}

fn product(number: usize) -> Option<String> {
    let (name, price, tag, description) = PRODUCTS.get(number)?;
    let (stock, reviewer) = (3 + number * 7 % 11, 101 + number);
    Some(format!(
        "<!doctype html><title>{name}</title><article class=product data-sku=SKU-{number}><h1>{name}</h1>\
         <img class=photo src=/img/{number}.jpg alt=''><p class=price>£<span class=amount>{price}</span>\
         <p class=stock>In stock: <b>{stock}</b><div id=description><p>{description}</div>\
         <div class=tags><a class=tag>{tag}</a></div><div class=review><span class=author>buyer{reviewer}</span></div></article>"
    ))
}
