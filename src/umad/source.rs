//! Where a client's queries come from.

use std::borrow::Borrow;

use super::{Answer, Error};
use crate::mad::Query;

/// Hands out queries as the window has room for them, and takes their outcomes. An outcome may
/// make more queries ready.
pub trait QuerySource<T> {
    /// A query, with whatever the source needs to recognise it.
    type Item: Borrow<Query<T>>;

    /// Nothing if none is ready. The exchange ends once none is in flight either.
    fn next(&mut self) -> Option<Self::Item>;

    fn settle(&mut self, item: Self::Item, outcome: Result<Answer<T>, Error>);
}

/// A list of queries that do not depend on each other.
pub(super) struct QueryList<'a, T> {
    unsent: std::iter::Enumerate<std::slice::Iter<'a, Query<T>>>,
    /// One that is never settled has timed out.
    pub results: Vec<Result<Answer<T>, Error>>,
}

pub(super) struct ListedQuery<'a, T> {
    index: usize,
    pub query: &'a Query<T>,
}

impl<'a, T> QueryList<'a, T> {
    pub fn new(queries: &'a [Query<T>]) -> Self {
        let results = queries.iter().map(|_| Err(Error::Timeout)).collect();
        Self { unsent: queries.iter().enumerate(), results }
    }

    pub fn unsent(&self) -> impl Iterator<Item = &'a Query<T>> {
        self.unsent.clone().map(|(_, query)| query)
    }
}

impl<T> Borrow<Query<T>> for ListedQuery<'_, T> {
    fn borrow(&self) -> &Query<T> {
        self.query
    }
}

impl<'a, T> QuerySource<T> for QueryList<'a, T> {
    type Item = ListedQuery<'a, T>;

    fn next(&mut self) -> Option<Self::Item> {
        self.unsent.next().map(|(index, query)| ListedQuery { index, query })
    }

    fn settle(&mut self, item: Self::Item, outcome: Result<Answer<T>, Error>) {
        self.results[item.index] = outcome;
    }
}
