// This module answers the queries of a loop over rows many rows at a time, since each call to the host is slow.
//
// Once a query has been asked of two members of one selection, it is asked of those that follow, before the loop comes
// to them. A query changes nothing, so the answers are those that each would have got.

import { bulk } from "./host.js";

// The host is first asked about this many rows, and about twice as many while the loop skips no more than a few.
const [FEWEST, MOST, FEW] = [16, 512, 8];
const MAX_REMEMBERED = 1000;

/** This says, of each query that some loop has asked, whether its answers were of use. @type {Map<string, boolean>} */
const inLoops = new Map();

/** Notes that a loop needs the nodes of a query's texts, which an answer does not have. @param {string} query */
export function askSingly(query) {
  inLoops.set(query, false);
}

/** The members of one selection share this. */
export class Rows {
  /** Each query has a column, with its answers from `start` on. @type {Record<string, Map<string, any>>} */
  columns = { css: new Map(), xpath: new Map() };

  /** @param {bigint[]} ids */
  constructor(ids) {
    this.ids = ids;
  }

  /**
   * Returns one row's answer from `bulk.select-each`, or nothing if the query is to be asked singly.
   * @param {number} place @param {"css" | "xpath"} language @param {string} query
   * @returns {string | string[] | number[] | null | undefined}
   */
  answer(place, language, query) {
    const columns = this.columns[language];
    let column = columns.get(query);
    const known = column?.answers[place - column.start];
    if (known !== undefined) return known;
    const isOfUse = inLoops.get(query);
    if (isOfUse === false || typeof query !== "string" || columns.size >= MAX_REMEMBERED) return undefined;
    if (!column) {
      columns.set(query, (column = { start: place, answers: [], size: FEWEST }));
      if (!isOfUse) return undefined;
    }
    if (inLoops.size >= MAX_REMEMBERED) inLoops.clear();
    const skipped = place - column.start - column.answers.length;
    column.size = skipped >= 0 && skipped <= FEW ? Math.min(2 * column.size, MOST) : Math.ceil(column.size / 4);
    column.start = place;
    column.answers = JSON.parse(bulk.selectEach(this.ids.slice(place, place + column.size), language, query, ""));
    inLoops.set(query, column.answers.length > 0);
    return column.answers[0];
  }
}
