package main

func Example() {
	main()
	// Output:
	// preHandle ended: <nil>
	// init ended: <nil>
	// prepare ended: <nil>
	// split ended: <nil>
	// writing [5 6]
	// writing [3 4]
	// writing [1 2]
	// schedule ended: <nil>
	// published 6 records
	// post ended: <nil>
	// postHandle ended: <nil>
	// hooks ended: <nil>
	// close ended: <nil>
}
