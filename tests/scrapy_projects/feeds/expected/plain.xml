<?xml version="1.0" encoding="utf-8"?>
<items>
<item><title>Café "x" &lt;&amp;&gt;
</title><price>$1.50</price><tags><value>a</value><value>b,c</value></tags><day>2020-01-02 03:04:05</day></item>
<item><title>plain</title><price>3</price></item>
<item><title>日本</title><price>1.5</price><tags><value>1</value><value>2</value></tags><day>2020-01-02</day><more><k><value>None</value><value>True</value><value><s><value>x</value></s></value></k><b><title>in</title><price>2</price></b></more></item>
<item><title>map</title><price><value>1</value><value>1</value></price></item>
<item><title>nan</title><price>nan</price><tags></tags><day>None</day><more>1000000000000000000000000000000</more></item>
</items>