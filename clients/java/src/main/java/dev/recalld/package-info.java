/**
 * The client of recalld, a memory service for AI agents. {@link dev.recalld.RecalldClient} has a
 * method for each RPC, and {@link dev.recalld.PersistentMemory} holds the turns of one session.
 */
package dev.recalld;
