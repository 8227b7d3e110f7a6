import { Dict, evaluateTemplate, parseTemplate, Struct } from './index';

const struct = (type, values) =>
  new Struct(
    type,
    Object.entries(values).map(([name, value]) => ({ name, jsonKey: name.toLowerCase(), value })),
  );

const data = () =>
  struct('Data', {
    Name: 'lab',
    Nics: [struct('Nic', { Name: 'eth0', MTU: 1500n }), struct('Nic', { Name: 'eth1', MTU: 0n })],
    DNS: ['1.1.1.1', '8.8.8.8'],
    None: [],
    Options: new Dict(Object.entries({ vlan: '100', bond: 'yes' }), ''),
  });

export const run = (source) => evaluateTemplate(parseTemplate(source), data());

/** Go with Sprig gives the same text for each. */
export const AS_IN_GO = [
  ['a }} { b', 'a }} { b'],
  ['a \n {{- 1 -}} \n b {{-3}}', 'a1b -3'],
  ['a {{/* }} \n */}} b {{- /* c */ -}} \n d', 'a  bd'],
  ['{{ "}}\\t\\"\\u00e9\\x41\\101" }}{{ `\\n` }}', '}}\t"éAA\\n'],
  ['{{ 0x1f }} {{ 017 }} {{ 1_000 }} {{ 1.5 }} {{ 1e3 }} {{ true }}', '31 15 1000 1.5 1000 true'],
  ['{{ 1e21 }} {{ 1234567.0 }} {{ .00001 }}', '1e+21 1.234567e+06 1e-05'],
  ['{{ .DNS }} {{ .None }} {{ .Nics }}', '[1.1.1.1 8.8.8.8] [] [{eth0 1500} {eth1 0}]'],
  [
    '{{ .Options }} {{ list 1 nil (dict "a" nil) }}',
    'map[bond:yes vlan:100] [1 <nil> map[a:<nil>]]',
  ],
  ['{{ .Options.vlan }} {{ .Options.no }} {{ (dict).a.b }}', '100 <no value> <no value>'],
  ['<{{ index .Options "no" }}> {{ index dict "no" }}', '<> <no value>'],
  ['{{ (index .Nics 1).Name }} {{ index (list .DNS) 0 1 }}', 'eth1 8.8.8.8'],
  ['{{ range .Nics }}{{ .Name }}@{{ $.Name }} {{ end }}', 'eth0@lab eth1@lab '],
  ['{{ range $k, $v := .Options }}{{ $k }}={{ $v }},{{ end }}', 'bond=yes,vlan=100,'],
  ['{{ range $v := .DNS }}{{ $v }};{{ end }}', '1.1.1.1;8.8.8.8;'],
  ['{{ $i := 9 }}{{ $v := 9 }}{{ range $i, $v = .DNS }}{{ end }}{{ $i }} {{ $v }}', '1 8.8.8.8'],
  ['{{ range .None }}a{{ else }}{{ .Name }}{{ end }}{{ range .Options.no }}a{{ end }}', 'lab'],
  [
    '{{ range 9 }}{{ if eq . 1 }}{{ continue }}{{ else if eq . 3 }}{{ break }}{{ end }}{{ . }}{{ end }}',
    '02',
  ],
  ['{{ if .None }}a{{ else if 0 }}b{{ else if "" }}c{{ else if dict }}d{{ else }}e{{ end }}', 'e'],
  ['{{ with .None }}a{{ else with $n := .Name }}{{ . }}{{ $n }}{{ end }}', 'lablab'],
  ['{{ $a := 1 }}{{ if true }}{{ $a = 2 }}{{ $a := 3 }}{{ $a }}{{ end }}{{ $a }}', '32'],
  ['{{ .Name | upper | printf "%s-%s" "x" | quote }}', '"x-LAB"'],
  [
    '{{ and 1 0 (fail "x") }} {{ or "" "a" (fail "x") }} {{ not .None }} {{ 2 | and 1 }}',
    '0 a true 2',
  ],
  ['{{ eq 1 2 1 }} {{ ne "a" "b" }} {{ eq .Options.no "a" }}', 'true true false'],
  ['{{ lt 1 2 }} {{ le 2 2 }} {{ gt "a" "b" }} {{ ge 1.5 2.5 }}', 'true true false false'],
  ['{{ len "é" }} {{ len .Options }} {{ slice .DNS 0 1 }}', '2 2 [1.1.1.1]'],
  ['{{ hasKey .Options.no "a" }} <{{ get .Options.no "a" }}>', 'false <>'],
  ['{{ print 1 2 "a" 3 }}|{{ println "a" 1 }}', '1 2a3|a 1\n'],
  [
    '{{ printf "%03d %-3s| %3v %02x %X %+d %04d" 7 "a" 1 10 255 1 -5 }}',
    '007 a  |   1 0a FF +1 -005',
  ],
  [
    '{{ printf "%q %t %.2f %% %q %x" "a\\n" true 1.0 .DNS "ab" }}',
    '"a\\n" true 1.00 % ["1.1.1.1" "8.8.8.8"] 6162',
  ],
  ['{{ $d := dict "a" 1 "b" }}{{ $_ := set $d "c" 2 }}{{ unset $d "a" }}', 'map[b: c:2]'],
  [
    '{{ $d := dict "b" 1 "a" 2 }}{{ hasKey $d "a" }} <{{ get $d "z" }}> {{ keys $d | sortAlpha }}',
    'true <> [a b]',
  ],
  [
    '{{ first .DNS }} {{ last .DNS }} {{ rest .DNS }} {{ first .None }}',
    '1.1.1.1 8.8.8.8 [8.8.8.8] <no value>',
  ],
  [
    '{{ concat (append (list 1) "") (prepend (list 2) 1) | compact | uniq }} {{ has 2 (list 2) }}',
    '[1 2] true',
  ],
  ['{{ 0 | default 1500 }} {{ .Options.no | default "a" }} {{ default "a" "b" }}', '1500 a b'],
  ['{{ empty .None }} {{ coalesce "" 0 "c" }} {{ true | ternary 1 2 }}', 'true c 1'],
  ['{{ "a\\nb" | indent 2 }}{{ "c" | nindent 1 }}', '  a\n  b\n c'],
  [
    '{{ join "," .DNS }} {{ splitList "." "a.b" }} {{ (split "/" "a/24")._1 }}',
    '1.1.1.1,8.8.8.8 [a b] 24',
  ],
  [
    '{{ quote 1 nil "a" }} {{ squote "a" }} {{ cat "a" 1 }} {{ toString 1 | lower }}',
    `"1" "a" 'a' a 1 1`,
  ],
  [
    '{{ " a:b " | trim | replace ":" "$&" }} {{ replace "" "-" "ab" }} {{ repeat 2 "a" }}',
    'a$&b -a-b- aa',
  ],
  [
    '{{ trimPrefix "l" .Name }} {{ trimSuffix "b" .Name }} {{ trunc 1 .Name }} {{ trunc -1 .Name }}',
    'ab la l b',
  ],
  [
    '{{ contains "a" .Name }} {{ hasPrefix "a" .Name }} {{ hasSuffix "b" .Name }}',
    'true false true',
  ],
  [
    '{{ add 1 .Options.vlan 2 }} {{ sub 1 2 }} {{ mul 2 3 }} {{ div 7 2 }} {{ mod 7 2 }}',
    '103 -1 6 3 1',
  ],
  [
    '{{ max 1 2 }} {{ min 1 2 }} {{ add1 1 }} {{ int "x" }} {{ atoi "12" }} {{ until 3 }}',
    '2 1 2 0 12 [0 1 2]',
  ],
  ['{{ toJson .Nics }} {{ b64enc "a" }}', '[{"name":"eth0","mtu":1500},{"name":"eth1"}] YQ=='],
  ['{{ dict "b" "<" "10" nil "9" .None | toJson }}', '{"10":null,"9":[],"b":"\\u003c"}'],
  ['{{ .Options.constructor }} {{ dict "__proto__" 1 | toJson }}', '<no value> {"__proto__":1}'],
];

/** Go refuses each too. */
export const NOT_PARSED = [
  ['{{ .Name', '{{ has no }}'],
  ['{{ "a }}', 'a string has no closing "'],
  ['{{ "\\q" }}', '\\q is not an escape'],
  ['{{/* a */ 1 }}', 'a comment must end with'],
  ['{{ 1x }}', '1x is neither'],
  ['{{ }}', 'expected a value, found }}'],
  ['{{ 1 + 2 }}', 'unexpected "+"'],
  ['{{ (len .DNS }}', 'expected ), found }}'],
  ['{{ if 1 }}\n\n', 'if has no {{ end }}'],
  ['{{ if 1 }}{{ else }}{{ else }}{{ end }}', 'expected end, found else'],
  ['{{ end }}', 'end has no if, with or range before it'],
  ['{{ break }}', 'break is outside a range'],
  ['{{ if 1 }}{{ $a := 1 }}{{ end }}{{ $a }}', '$a is not declared here'],
  ['{{ $a, $b := 1 }}', 'expected :=, found ,'],
  ['{{ .Name 1 }}', 'only a function takes arguments'],
  ['{{ nil }}', 'nil is not a command'],
  ['{{ constructor }}', 'the function constructor is not supported'],
  ['{{ template "a" }}', 'template is not supported'],
];

export const NOT_EVALUATED = [
  ['{{ .Nmae }}', 'Data has no field Nmae; it has Name, Nics, DNS, None, Options'],
  ['{{ .__proto__ }}', 'Data has no field __proto__'],
  ['{{ .DNS.length }}', 'a value of type list has no field length'],
  ['{{ index .DNS 2 }}', 'index: a list of 2 has no item 2'],
  ['{{ eq .Options.vlan 100 }}', 'eq: cannot compare string with int'],
  ['{{ upper 1 }}', 'upper: expected a string, found int'],
  ['{{ indent "a" }}', 'indent: takes 2 argument(s), and was given 1'],
  ['{{ range .Name }}{{ end }}', 'expected a list, map or integer to range over, found string'],
  ['{{ div 1 0 }}', 'div: division by zero'],
  ['{{ fail "no MTU" }}', 'fail: no MTU'],
];
