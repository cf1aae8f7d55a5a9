import "react-diff-view/style/index.css";
import "../shared/theme.css";
import "./styles/layout.css";
import "./styles/lists.css";
import "./styles/operation.css";
import "./styles/review.css";
import "./styles/diff.css";
import "./styles/trends.css";
import "./styles/away.css";
import "./styles/agents.css";
import { QueryClientProvider } from "@tanstack/react-query";
import { createRoot } from "react-dom/client";
import { ErrorBoundary } from "../shared/boundary.tsx";
import { App } from "./app.tsx";
import { queries } from "./queries.ts";

const root = document.getElementById("root");
if (root) {
  createRoot(root).render(
    <QueryClientProvider client={queries}>
      <ErrorBoundary>
        <App />
      </ErrorBoundary>
    </QueryClientProvider>,
  );
}
