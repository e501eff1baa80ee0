//! Parquet. A column's type is known only after the last item, so items wait in a file until then.

use std::fs::File;
use std::io::Seek;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use parquet::basic::{Compression, ConvertedType, Repetition, Type as Physical};
use parquet::data_type::{BoolType, ByteArrayType, DataType, DoubleType, Int64Type};
use parquet::file::metadata::{KeyValue, ParquetMetaDataReader};
use parquet::file::properties::WriterProperties;
use parquet::file::writer::{SerializedColumnWriter, SerializedFileWriter};
use parquet::schema::types::Type as Schema;
use serde_json::{Map, Value};

use crate::feeds::columns::{self, PLACEHOLDER, Type};
use crate::feeds::filesystem::{self, Leftover};
use crate::feeds::output::FeedOutput;
use crate::feeds::spool::ItemSpool;
use crate::feeds::{Delivery, Feed, FeedContext, Quality, Sink};
use crate::model::Item;

/// The items of one row group take about this much memory.
const GROUP_BYTES: usize = 32 << 20;

/// The key in a file's metadata whose value is the id of the job that wrote it.
const JOB_KEY: &str = "wasmcrawl.job";

/// The facts in a Parquet file's footer.
pub struct Footer {
    pub rows: i64,
    pub job: Option<String>,
}

impl Footer {
    pub fn of(path: &Path) -> Option<Self> {
        let metadata = ParquetMetaDataReader::new().parse_and_finish(&File::open(path).ok()?).ok()?;
        let about = metadata.file_metadata();
        let job = about.key_value_metadata().into_iter().flatten().find(|pair| pair.key == JOB_KEY);
        Some(Self { rows: about.num_rows(), job: job.and_then(|pair| pair.value.clone()) })
    }
}

pub struct Parquet {
    output: FeedOutput,
    spool: ItemSpool,
    /// The spool's name, by which its items outlast a kill. A job has them anyway.
    spool_name: Option<Leftover>,
    job: Option<String>,
    columns: Vec<(String, Type)>,
    indexes: foldhash::HashMap<String, usize>,
}

impl Parquet {
    pub fn open(mut output: FeedOutput, feed: &Feed, context: &FeedContext) -> Result<Self> {
        output.replace |= feed.is_rewritten_by_job;
        ensure!(output.len()? == 0, "Parquet cannot be appended to; replace it with -O, or put %(time)s in its name");
        let (spool, spool_name) = match output.file().filter(|_| context.job.is_none()) {
            None => (output.scratch_file()?, None),
            Some((own, path)) => {
                let is_partial = path.extension().is_some_and(|suffix| suffix == "partial");
                let stem = if is_partial { path.with_extension("") } else { path.into() };
                let name = stem.with_added_extension("jsonl.partial");
                let spool = filesystem::open_beside(own, &name)?;
                filesystem::lock(&spool)?;
                context.log.info(format_args!(
                    "Parquet is written when the crawl ends; after a kill the items are in {}",
                    name.display()
                ));
                (spool, Some(Leftover(name)))
            }
        };
        let mut parquet = Self {
            output,
            spool: ItemSpool::new(spool),
            spool_name,
            job: context.job.clone(),
            columns: Vec::new(),
            indexes: Default::default(),
        };
        feed.fields.iter().for_each(|name| parquet.note(name.clone(), Type::Unknown));
        Ok(parquet)
    }

    fn note(&mut self, name: String, kind: Type) {
        let index = *self.indexes.entry(name).or_insert_with_key(|name| {
            self.columns.push((name.clone(), kind));
            self.columns.len() - 1
        });
        let (_, known) = &mut self.columns[index];
        *known = known.widened(kind);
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
        let job = self.job.clone().map(|job| vec![KeyValue::new(JOB_KEY.into(), job)]);
        let properties =
            WriterProperties::builder().set_compression(Compression::SNAPPY).set_key_value_metadata(job).build();
        let mut writer = SerializedFileWriter::new(out, schema.into(), properties.into())?;

        self.spool.each_batch(GROUP_BYTES, |items| {
            let rows: Vec<_> = items.iter().map(Item::fields).collect();
            let mut group = writer.next_row_group()?;
            for (name, kind) in &self.columns {
                let Some(column) = group.next_column()? else { break };
                match kind {
                    Type::Boolean => fill::<BoolType>(column, &rows, name, Value::as_bool),
                    Type::Small | Type::Integer => fill::<Int64Type>(column, &rows, name, Value::as_i64),
                    Type::Float => fill::<DoubleType>(column, &rows, name, Value::as_f64),
                    Type::Unknown | Type::Decimal | Type::Text => {
                        fill::<ByteArrayType>(column, &rows, name, |value| Some(columns::text(value)?.as_ref().into()))
                    }
                }?;
            }
            Ok(group.close().map(drop)?)
        })?;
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
        self.spool.push(items.iter().map(Item::json))?;
        items.iter().flat_map(Item::fields).for_each(|(name, value)| self.note(name, Type::of(&value)));
        Ok(())
    }

    fn holds_back(&self) -> bool {
        true
    }

    fn close(mut self: Box<Self>, quality: Quality) -> Result<Delivery> {
        if quality == Quality::Partial && self.spool.is_empty() {
            return Ok(Delivery::Delivered);
        }
        if self.columns.is_empty() {
            self.note(PLACEHOLDER.into(), Type::Unknown);
        }
        let mut write = || {
            let mut whole = self.output.scratch_file()?;
            self.write_file(&mut whole)?;
            whole.rewind()?;
            anyhow::Ok(self.output.rewrite(|_, new| std::io::copy(&mut whole, new).map(drop))?)
        };
        let written = write();
        match &self.spool_name {
            Some(Leftover(name)) => written
                .with_context(|| format!("the items are in {}", name.display()))
                .and_then(|()| Ok(std::fs::remove_file(name)?)),
            None => written,
        }?;
        Ok(Delivery::Delivered)
    }
}
