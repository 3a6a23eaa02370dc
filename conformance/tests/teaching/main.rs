//! `explain`, the map of pages, the explorer and the lessons, run as a learner would run them.

mod barriers;
mod barriers_browser;
mod browser;
mod chromium;
mod explain;
mod explore;
mod heap_browser;
mod leaks;
mod lessons;
mod tour;
mod unix;
mod workshop;
