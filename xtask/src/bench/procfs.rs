//! What Linux says about a process and the machine.

use std::fs::read_to_string;

use anyhow::{Context, Result, bail};

/// User and system time so far, in microseconds: all threads, and no child processes.
pub(crate) fn cpu_time(pid: u32) -> Result<f64> {
    time_in_stat(pid, 11)
}

/// The same, of all the processes that this one has waited for, and of theirs.
pub(super) fn cpu_time_of_children() -> Result<f64> {
    time_in_stat(std::process::id(), 13)
}

/// Adds a user time and the system time that follows it, `skipped` fields after the program's name.
fn time_in_stat(pid: u32, skipped: usize) -> Result<f64> {
    let stat = read_to_string(format!("/proc/{pid}/stat"))?;
    let (_, fields) = stat.rsplit_once(") ").context("cannot read /proc/PID/stat")?;
    let ticks = fields.split(' ').skip(skipped).take(2).map(str::parse::<f64>);
    // These are hundredths of a second, whatever the kernel's own tick is.
    Ok(ticks.sum::<Result<f64, _>>()? * 10_000.0)
}

/// Resident memory now, in KiB.
pub(super) fn resident(pid: u32) -> Result<f64> {
    number(&format!("/proc/{pid}/status"), "VmRSS:")
}

/// The most resident memory so far, in KiB.
pub(crate) fn peak(pid: u32) -> Result<f64> {
    number(&format!("/proc/{pid}/status"), "VmHWM:")
}

/// How many connections this process, and a server that it starts, can hold to one port.
pub(super) fn connection_limit() -> Result<usize> {
    let files = number("/proc/self/limits", "Max open files")? as usize;
    let range = read_to_string("/proc/sys/net/ipv4/ip_local_port_range")?;
    let range = range.split_whitespace().map(str::parse).collect::<Result<Vec<usize>, _>>()?;
    Ok(files.min(range[1] - range[0]).saturating_sub(300))
}

/// Two cores that this process may use.
pub(super) fn two_cores() -> Result<[u32; 2]> {
    let mut cores = Vec::new();
    for range in field("/proc/self/status", "Cpus_allowed_list:")?.split(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        cores.extend(first.parse::<u32>()?..=last.parse()?);
    }
    match cores[..] {
        [first, second, ..] => Ok([first, second]),
        _ => bail!("the benchmark needs two cores: one for the server and one for the load"),
    }
}

/// The processor's name. Some architectures give none.
pub(super) fn processor() -> String {
    field("/proc/cpuinfo", "model name\t:").unwrap_or_else(|_| std::env::consts::ARCH.into())
}

fn number(file: &str, name: &str) -> Result<f64> {
    Ok(field(file, name)?.split_whitespace().next().unwrap_or_default().parse()?)
}

fn field(file: &str, name: &str) -> Result<String> {
    let text = read_to_string(file).with_context(|| format!("cannot read {file}"))?;
    let value = text.lines().find_map(|line| line.strip_prefix(name));
    Ok(value.with_context(|| format!("{file} has no `{name}`"))?.trim().into())
}
