belief network "lawn"
node A { name: "the A"; type : discrete [ 2 ] = { "a0", "a1" }; position: (1, 2); }
node B { type : discrete [ 3 ] = { "b0", "b1", "b2" }; }
node C { type = discrete[2] choice of [c0, c1]; }
probability ( A ) { 0.3, 0.7; }
probability ( B ) { default: 0.2, 0.3, 0.5; }
probability ( C | A, B ) {
  (0, 0) : 0.1, 0.9;  (1, 0) : 0.4, 0.6;
  (0, 1) : 0.2, 0.8;  (1, 1) : 0.5, 0.5;
  (0, 2) : 0.3, 0.7;  (1, 2) : 0.6, 0.4;
}
