/* exported method */

/**
 * Calls one method of an inspector.
 *
 * @this {Record<string, (...rest: unknown[]) => unknown>}
 * @param {string} name
 * @param {unknown[]} rest
 */
function method(name, ...rest) {
  return this[name](...rest);
}
