import "../shared/theme.css";
import "./styles/layout.css";
import "./styles/editor.css";
import "./styles/pages.css";
import { createRoot } from "react-dom/client";
import { ErrorBoundary } from "../shared/boundary.tsx";
import { App } from "./app.tsx";

const root = document.getElementById("root");
if (root)
  createRoot(root).render(
    <ErrorBoundary>
      <App />
    </ErrorBoundary>,
  );
