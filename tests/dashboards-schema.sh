#!/usr/bin/env bash
# Checks dashboards/*.json against Grafana's own schema. That is published as TypeScript types, so
# each file is handed to the compiler as a literal.
set -euo pipefail

repo=$(cd "$(dirname "$0")/.." && pwd)
work=$repo/target/grafana-schema
command -v npm >/dev/null || {
    echo "$0 needs Node.js and npm" >&2
    exit 1
}
mkdir -p "$work"
cd "$work"
npm install --silent --no-audit --no-fund --ignore-scripts --prefix . \
    @grafana/schema@13.2.3 typescript@5.9.3

cat >schema.ts <<'TYPES'
import type { Dashboard, FieldConfig, Panel } from '@grafana/schema';
import type * as Stat from '@grafana/schema/dist/esm/raw/composable/stat/panelcfg/x/StatPanelCfg_types.gen';
import type * as Table from '@grafana/schema/dist/esm/raw/composable/table/panelcfg/x/TablePanelCfg_types.gen';
import type * as Series from '@grafana/schema/dist/esm/raw/composable/timeseries/panelcfg/x/TimeSeriesPanelCfg_types.gen';

// In JSON an enum is its value.
type Json<T> = T extends string ? `${T}` : T extends object ? { [K in keyof T]: Json<T[K]> } : T;
// Grafana fills in the options that a panel leaves out.
type Of<Kind, Options, Custom> = Omit<Panel, 'type' | 'options' | 'fieldConfig'> & {
  type: Kind;
  options: Partial<Options>;
  fieldConfig: Omit<NonNullable<Panel['fieldConfig']>, 'defaults'> & {
    defaults: Omit<FieldConfig, 'custom'> & { custom?: Custom };
  };
};
type Known =
  | Of<'stat', Stat.Options, never>
  | Of<'table', Table.Options, never>
  | Of<'timeseries', Series.Options, Series.FieldConfig>;
export type Checked = Json<Omit<Dashboard, 'panels'> & { panels: Known[] }>;
TYPES

# Reads a dashboard on standard input.
check() {
    {
        echo -n "import type { Checked } from './schema'; export const dashboard: Checked = "
        cat
    } >"$1.ts"
    node_modules/.bin/tsc --noEmit --strict --skipLibCheck --module preserve --target es2022 "$1.ts"
}

for file in "$repo"/dashboards/*.json; do
    name=$(basename "$file" .json)
    check "$name" <"$file"
done
for damage in 's/"drawStyle": "line"/"drawStyle": "curve"/' 's/"showLegend"/"showLgend"/'; do
    if sed "$damage" "$repo/dashboards/node.json" | check damaged >/dev/null; then
        echo "the schema let $damage through" >&2
        exit 1
    fi
done
echo "The dashboards match Grafana's schema."
