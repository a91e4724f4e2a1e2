# Evaluates a package set under several overlays, and sums up each package's closure.
{ size }:
let
  inherit (builtins) attrNames attrValues concatStringsSep foldl' genList hashString listToAttrs mapAttrs;
  mod = a: b: a - a / b * b;
  name = i: "package-${toString i}";
  base = self: listToAttrs (genList (i: {
    name = name i;
    value = {
      pname = name i;
      version = "${toString (mod i 7)}.${toString (mod i 13)}";
      inputs = if i < 8 then [ ] else genList (j: name (mod (i * 7919 + j * 104729) (i / 8))) 4;
      flags = [ "--prefix=/opt/${name i}" ];
    };
  }) 2000);
  overlay = n: self: super: mapAttrs (key: package: package // {
    flags = package.flags ++ [ "--with-${toString n}" ];
    closure = foldl' (all: input: all // self.${input}.closure) { ${key} = package.version; } package.inputs;
  }) super;
  fix = f: let x = f x; in x;
  variant = v: fix (foldl' (f: n: self: overlay n self (f self)) base (genList (n: n + v) 6));
  digest = set: hashString "md5" (concatStringsSep "\n" (map
    (p: "${p.pname} ${toString p.flags} ${toString (attrNames p.closure)}") (attrValues set)));
in
genList (v: digest (variant v)) (8 * size)
