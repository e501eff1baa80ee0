//! Parquet. A column's type is known only after the last item, so items wait in a file until then.

use std::fs::File;
use std::io::{BufRead, BufReader, Seek, Write};
use std::sync::Arc;

use anyhow::{Result, ensure};
use parquet::basic::{Compression, ConvertedType, Repetition, Type as Physical};
use parquet::data_type::{BoolType, ByteArrayType, DataType, DoubleType, Int64Type};
use parquet::file::properties::WriterProperties;
use parquet::file::writer::{SerializedColumnWriter, SerializedFileWriter};
use parquet::schema::types::Type as Schema;
use serde_json::{Map, Value};

use super::columns::{self, PLACEHOLDER, Type};
use super::{Feed, Sink, Target};
use crate::http::Item;

/// About how much memory the items of one row group take.
const GROUP_BYTES: usize = 32 << 20;

pub struct Parquet {
    target: Target,
    spool: File,
    /// The length of the spool's whole lines.
    spooled: u64,
    columns: Vec<(String, Type)>,
    places: foldhash::HashMap<String, usize>,
}

impl Parquet {
    pub fn open(target: Target, feed: &Feed) -> Result<Self> {
        ensure!(target.len()? == 0, "Parquet cannot be appended to; replace it with -O, or put %(time)s in its name");
        let mut parquet =
            Self { spool: target.scratch_file()?, target, spooled: 0, columns: Vec::new(), places: Default::default() };
        feed.fields.iter().for_each(|name| parquet.note(name.clone(), Type::Unknown));
        Ok(parquet)
    }

    fn note(&mut self, name: String, kind: Type) {
        let place = *self.places.entry(name).or_insert_with_key(|name| {
            self.columns.push((name.clone(), kind));
            self.columns.len() - 1
        });
        self.columns[place].1 = self.columns[place].1.widened(kind);
    }

    fn write_file(&mut self, out: &mut File) -> Result<()> {
        let field = |(name, kind): &(String, Type)| {
            let (physical, converted) = match kind {
                Type::Boolean => (Physical::BOOLEAN, ConvertedType::NONE),
                Type::Small | Type::Integer => (Physical::INT64, ConvertedType::NONE),
                Type::Float => (Physical::DOUBLE, ConvertedType::NONE),
                Type::Unknown | Type::Decimal | Type::Text => (Physical::BYTE_ARRAY, ConvertedType::UTF8),
            };
            Schema::primitive_type_builder(name, physical)
                .with_converted_type(converted)
                .with_repetition(Repetition::OPTIONAL)
                .build()
                .map(Arc::new)
        };
        let schema = Schema::group_type_builder("item")
            .with_fields(self.columns.iter().map(field).collect::<Result<_, _>>()?)
            .build()?;
        let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
        let mut writer = SerializedFileWriter::new(out, schema.into(), properties.into())?;

        self.spool.set_len(self.spooled)?;
        self.spool.rewind()?;
        let mut lines = BufReader::new(&self.spool).lines().peekable();
        while lines.peek().is_some() {
            let (mut rows, mut bytes) = (Vec::new(), 0);
            while let Some(line) = lines.next_if(|_| bytes < GROUP_BYTES).transpose()? {
                rows.push(
                    Item::parse(line)
                        .map_err(anyhow::Error::msg)
                        .inspect(|item| bytes += 8 * item.json().len() + 256)?
                        .fields(),
                );
            }
            let mut group = writer.next_row_group()?;
            for (name, kind) in &self.columns {
                let Some(column) = group.next_column()? else { break };
                match kind {
                    Type::Boolean => fill::<BoolType>(column, &rows, name, Value::as_bool),
                    Type::Small | Type::Integer => fill::<Int64Type>(column, &rows, name, Value::as_i64),
                    Type::Float => fill::<DoubleType>(column, &rows, name, Value::as_f64),
                    _ => {
                        fill::<ByteArrayType>(column, &rows, name, |value| Some(columns::text(value)?.as_ref().into()))
                    }
                }?;
            }
            group.close()?;
        }
        writer.close()?;
        Ok(())
    }
}

fn fill<T: DataType>(
    mut column: SerializedColumnWriter<'_>,
    rows: &[Map<String, Value>],
    name: &str,
    convert: fn(&Value) -> Option<T::T>,
) -> Result<()> {
    let cells: Vec<_> = rows.iter().map(|row| row.get(name).and_then(convert)).collect();
    let present: Vec<i16> = cells.iter().map(|cell| cell.is_some().into()).collect();
    column.typed::<T>().write_batch(&cells.into_iter().flatten().collect::<Vec<_>>(), Some(&present), None)?;
    Ok(column.close()?)
}

impl Sink for Parquet {
    fn write(&mut self, items: &[Item]) -> Result<()> {
        let lines: String = items.iter().flat_map(|item| [item.json(), "\n"]).collect();
        self.spool.write_all(lines.as_bytes())?;
        self.spooled += lines.len() as u64;
        items.iter().flat_map(Item::fields).for_each(|(name, value)| self.note(name, Type::of(&value)));
        Ok(())
    }

    fn holds_back(&self) -> bool {
        true
    }

    fn close(mut self: Box<Self>, succeeded: bool) -> Result<()> {
        if !succeeded && self.spooled == 0 {
            return Ok(());
        }
        if self.columns.is_empty() {
            self.note(PLACEHOLDER.into(), Type::Unknown);
        }
        let mut whole = self.target.scratch_file()?;
        self.write_file(&mut whole)?;
        self.spool.set_len(0)?;
        whole.rewind()?;
        Ok(self.target.rewrite(|_, new| std::io::copy(&mut whole, new).map(drop))?)
    }
}
