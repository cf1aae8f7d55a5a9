import { Component, type ReactNode } from "react";
import { messageOf } from "../../src/protocol/errors.ts";
import { Text } from "./text.tsx";

interface Props {
  children: ReactNode;
  /** When this changes, what failed is tried again. */
  place?: string;
}

interface State {
  /** Wrapped, since anything can be thrown, even undefined. */
  caught?: { error: unknown } | undefined;
  place?: string | undefined;
}

/**
 * Shows a message in place of whatever could not be loaded or drawn, so that no error leaves a blank page.
 * What cannot be drawn in full is not drawn at all, so nothing is approved from half a review.
 */
export class ErrorBoundary extends Component<Props, State> {
  override state: State = {};

  static getDerivedStateFromError(error: unknown): State {
    return { caught: { error } };
  }

  static getDerivedStateFromProps({ place }: Props, state: State): State | null {
    return place === state.place ? null : { place, caught: undefined };
  }

  override render() {
    const { caught } = this.state;
    if (!caught) return this.props.children;
    return (
      <div className="notice page-error" data-tone="bad" role="alert">
        <strong>This page could not be shown.</strong>
        <p>Part of it did not load, or it ran into an error. Reload the page to try again.</p>
        <p className="muted">
          The browser reported: <Text>{messageOf(caught.error)}</Text>
        </p>
        <button type="button" onClick={() => location.reload()}>
          Reload the page
        </button>
      </div>
    );
  }
}
