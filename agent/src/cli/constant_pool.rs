//! `zgc-agent constant-pool`

use std::io::{self, Write};

use zgc_agent::{Constant, Jvm, PoolListing, Printable};

use super::outcome::Outcome;
use super::query::Named;

/// Show a class's constant pool as `javap -v` does, with its cache and resolved references
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    named: Named,
}

impl Args {
    pub fn run(self, out: &mut dyn Write) -> Outcome {
        self.named.answer(out, "constant_pools", Jvm::constant_pools, write_pool)
    }
}

fn write_pool(out: &mut dyn Write, pool: &PoolListing) -> io::Result<()> {
    let PoolListing { holder, class, address, length, .. } = pool;
    writeln!(out, "Holder: {} (Klass {class})", Printable(holder))?;
    writeln!(out, "Constant pool: {address}, length {length}")?;
    pool.entries.iter().try_for_each(|constant| write_constant(out, constant))?;

    let entry = |index: u16| {
        format!("#{index} {}", Printable(pool.entry(index).map_or("?", |entry| &entry.meaning)))
    };
    if !pool.bootstrap_methods.is_empty() {
        writeln!(out, "BootstrapMethods:")?;
    }
    for (number, bootstrap) in pool.bootstrap_methods.iter().enumerate() {
        writeln!(out, "  {number}: {}\n    Method arguments:", entry(bootstrap.method))?;
        bootstrap.arguments.iter().try_for_each(|&at| writeln!(out, "      {}", entry(at)))?;
    }
    match pool.cache {
        Some(cache) => writeln!(out, "Cache: {cache}")?,
        None => writeln!(out, "Cache: none, as the class is not linked")?,
    }
    for table in &pool.cache_tables {
        writeln!(out, "  {}:", table.name)?;
        for (number, &index) in table.pool_indexes.iter().enumerate() {
            writeln!(out, "{number:>7}: {}", entry(index))?;
        }
    }
    if !pool.resolved_references.is_empty() {
        writeln!(out, "Resolved references:")?;
    }
    for (number, object) in pool.resolved_references.iter().enumerate() {
        let origin = pool.reference_map.get(number).map(|index| format!("#{index}"));
        writeln!(out, "{number:>7}: {:<9}  {object}", origin.as_deref().unwrap_or("call site"))?;
    }
    Ok(())
}

fn write_constant(out: &mut dyn Write, constant: &Constant) -> io::Result<()> {
    let Constant { entry, kind, meaning, .. } = constant;
    write!(out, "{:>7} = {kind:<18} ", format!("#{}", entry.index))?;
    let operands = match (*kind, entry.operands.as_slice()) {
        (_, [only]) => Some(format!("#{only}")),
        ("MethodHandle", [kind, member]) => Some(format!("{kind}:#{member}")),
        (_, [class, member]) if kind.ends_with("ref") => Some(format!("#{class}.#{member}")),
        (_, [first, second]) => Some(format!("#{first}:#{second}")),
        _ => None,
    };
    if let Some(operands) = operands {
        write!(out, "{operands:<14} // ")?;
    }
    write!(out, "{}", Printable(meaning))?;
    if let Some(state) = constant.state {
        write!(out, "  [{state}]")?;
    }
    if let Some(object_index) = constant.object_index {
        write!(out, "  [reference {object_index}]")?;
    }
    writeln!(out)
}
