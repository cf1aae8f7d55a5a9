/** Pages are addresses, so the browser's own Back leads to the one before. */
export function Pager({ first, next }: { first: string | undefined; next: string | undefined }) {
  if (!first && !next) return null;
  const toTop = () => scrollTo(0, 0);
  return (
    <nav className="pager" aria-label="More results">
      {first && (
        <a className="button" href={first} onClick={toTop}>
          First page
        </a>
      )}
      {next && (
        <a className="button" href={next} onClick={toTop}>
          Next page
        </a>
      )}
    </nav>
  );
}
